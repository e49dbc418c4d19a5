#include "leak/scanner/process_tree.h"

#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace pudica::leak {
namespace {

// An exec in the middle of a read spoils it.
constexpr int kTries = 5;

std::filesystem::path folder_of(pid_t pid) { return "/proc/" + std::to_string(pid); }

bool has_memory(pid_t pid) {
  size_t pages = 0;
  std::ifstream(folder_of(pid) / "statm") >> pages;
  return pages > 0;
}

std::vector<pid_t> children_of(pid_t pid) {
  std::vector<pid_t> children;
  std::error_code gone;
  for (std::filesystem::directory_iterator thread(folder_of(pid) / "task", gone), end;
       !gone && thread != end; thread.increment(gone)) {
    std::ifstream list(thread->path() / "children");
    for (pid_t child = 0; list >> child;) children.push_back(child);
  }
  return children;
}

}  // namespace

size_t ProcessTree::sweep(const ProcessMemory::Changed& changed) {
  if (!std::filesystem::exists("/proc/thread-self/children")) {
    throw std::runtime_error("this kernel does not list children: it needs CONFIG_PROC_CHILDREN");
  }
  return sweep_from(root_, changed);
}

size_t ProcessTree::sweep_from(pid_t pid, const ProcessMemory::Changed& changed) {
  size_t total = sweep_one(pid, changed);
  for (const pid_t child : children_of(pid)) total += sweep_from(child, changed);
  return total;
}

size_t ProcessTree::sweep_one(pid_t pid, const ProcessMemory::Changed& changed) {
  Member& member = members_.try_emplace(pid, members_.size()).first->second;
  for (int tries = 1;; ++tries) {
    try {
      if (!member.memory) member.memory.emplace(pid);
      member.memory->reopen();
      return member.memory->sweep([&](uint64_t address, std::span<const uint8_t> bytes) {
        changed(member.number << kAddressBits | address, bytes);
      });
    } catch (const std::runtime_error&) {
      if (pid != root_ && !has_memory(pid)) return 0;
      if (tries == kTries) throw;
    }
  }
}

}  // namespace pudica::leak
