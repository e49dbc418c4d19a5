#include "rtm/model/rollback.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>
#include <tuple>

#include "engine/machine/core.h"

namespace pudica::rtm {
namespace {

// The words of a thread's stat file, numbered as in proc(5). No test gives its name a space.
constexpr size_t kState = 3;
constexpr size_t kMinorFaults = 10;
constexpr size_t kMajorFaults = 12;

std::string stat_word(const std::filesystem::path& thread, size_t number) {
  std::ifstream file(thread / "stat");
  std::string word;
  for (size_t i = 0; i < number; ++i) {
    if (!(file >> word)) throw Gone{};
  }
  return word;
}

}  // namespace

CoreRollback::CoreRollback(const leak::ProcessMemory& memory, uint64_t core)
    : memory_(memory), core_(core), front_(offsetof(pudica_core, step)) {
  memory.read(core, front_.data(), front_.size());
}

void CoreRollback::undo(Thread& /*thread*/) { memory_.write(core_, front_.data(), front_.size()); }

void FilePages::bring_back(const leak::ProcessMemory& memory) {
  for (const leak::Mapping& mapping : memory.mappings()) {
    if (mapping.file.empty()) continue;
    uint64_t page = mapping.begin;
    for (const leak::PageEntry entry : memory.pages_of(mapping)) {
      if (entry.in_use()) {
        seen_.insert(page);
      } else if (seen_.contains(page)) {
        std::ignore = memory.get<uint8_t>(page);
      }
      page += leak::kPageSize;
    }
  }
}

ProcessRollback::ProcessRollback(const leak::ProcessMemory& memory, pid_t thread)
    : memory_(memory),
      folder_("/proc/" + std::to_string(thread) + "/task/" + std::to_string(thread)) {
  for (const auto& other :
       std::filesystem::directory_iterator(std::filesystem::path(folder_).parent_path())) {
    while (stat_word(other, kState) == "R" || stat_word(other, kState) == "D")
      std::this_thread::yield();
  }
  faults_ = faults();
  pages_ = pages_in_use();
  for (const auto& [page, access] : pages_) {
    if (access != Access::kRead) contents_[page] = memory.get<Page>(page);
  }
}

uint64_t ProcessRollback::faults() const {
  return std::stoull(stat_word(folder_, kMinorFaults)) +
         std::stoull(stat_word(folder_, kMajorFaults));
}

std::map<uint64_t, ProcessRollback::Access> ProcessRollback::pages_in_use() const {
  std::map<uint64_t, Access> pages;
  for (const leak::Mapping& mapping : memory_.mappings()) {
    const auto access = [&](leak::PageEntry entry) {
      if (!mapping.writable) return Access::kRead;
      if (mapping.shared) return Access::kSharedWrite;
      return entry.is_own() ? Access::kWrite : Access::kCopyOnWrite;
    };
    uint64_t page = mapping.begin;
    for (const leak::PageEntry entry : memory_.pages_of(mapping)) {
      if (entry.in_use()) pages[page] = access(entry);
      page += leak::kPageSize;
    }
  }
  if (pages.empty()) throw std::runtime_error("the process's page map is empty");
  return pages;
}

// The kernel also counts a wait for a page that it is moving, which no preload could prevent, so a
// fault must show in the page map too. The first write to a shared page does not, and counts
// anyway. Nor does the first write to a page that a child of fork has let go of, which is missed.
bool ProcessRollback::has_faulted() const {
  return faults() != faults_ && std::ranges::any_of(pages_in_use(), [&](const auto& now) {
           const auto before = pages_.find(now.first);
           return before == pages_.end() || *before != now || now.second == Access::kSharedWrite;
         });
}

// Only the program can do that, so its thread is made to call madvise.
void ProcessRollback::take_away(uint64_t page, Thread& thread) const {
  constexpr uint16_t kSyscall = 0x050f;
  user_regs_struct& registers = thread.registers;
  const uint64_t place = registers.rip;
  const auto code = memory_.get<uint16_t>(place);
  memory_.write(place, &kSyscall, sizeof kSyscall);
  registers.rax = SYS_madvise;
  registers.rdi = page;
  registers.rsi = leak::kPageSize;
  registers.rdx = MADV_DONTNEED;
  thread.step();
  memory_.write(place, &code, sizeof code);
  registers.rip = place;
}

void ProcessRollback::undo(Thread& thread) {
  if (has_faulted()) {
    for (const auto& [page, access] : pages_in_use()) {
      const auto before = pages_.find(page);
      if (before == pages_.end() || before->second != access) take_away(page, thread);
    }
  }
  // The read also maps again what a copy had replaced.
  for (const auto& [page, before] : contents_) {
    if (memory_.get<Page>(page) != before) memory_.write(page, before.data(), before.size());
  }
}

}  // namespace pudica::rtm
