#include "rtm/model/rollback.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <filesystem>
#include <fstream>
#include <thread>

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

ProcessRollback::ProcessRollback(const leak::ProcessMemory& memory, pid_t thread)
    : memory_(memory),
      folder_("/proc/" + std::to_string(thread) + "/task/" + std::to_string(thread)) {
  for (const auto& other :
       std::filesystem::directory_iterator(std::filesystem::path(folder_).parent_path())) {
    while (stat_word(other, kState) == "R" || stat_word(other, kState) == "D")
      std::this_thread::yield();
  }
  faults_ = faults();
  present_ = present_pages();
  for (const auto& [page, writable] : present_) {
    if (writable) contents_[page] = memory.get<Page>(page);
  }
}

uint64_t ProcessRollback::faults() const {
  return std::stoull(stat_word(folder_, kMinorFaults)) +
         std::stoull(stat_word(folder_, kMajorFaults));
}

std::map<uint64_t, bool> ProcessRollback::present_pages() const {
  std::map<uint64_t, bool> pages;
  std::ifstream page_map;
  page_map.rdbuf()->pubsetbuf(nullptr, 0);  // The kernel gives only whole entries.
  page_map.open(folder_ + "/pagemap", std::ios::binary);
  for (const leak::Mapping& mapping : memory_.mappings()) {
    std::vector<uint64_t> entries((mapping.end - mapping.begin) / leak::kPageSize);
    page_map.clear();
    page_map.seekg(static_cast<std::streamoff>(mapping.begin / leak::kPageSize * sizeof(uint64_t)));
    page_map.read(reinterpret_cast<char*>(entries.data()), std::ssize(entries) * 8);
    for (size_t i = 0; i < entries.size(); ++i) {
      if (entries[i] >> 63 != 0) pages[mapping.begin + (i * leak::kPageSize)] = mapping.writable;
    }
  }
  if (pages.empty()) throw std::runtime_error("cannot read " + folder_ + "/pagemap");
  return pages;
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
  for (const auto& [page, before] : contents_) {
    if (memory_.get<Page>(page) != before) memory_.write(page, before.data(), before.size());
  }
  if (!has_faulted()) return;
  for (const auto& [page, writable] : present_pages()) {
    if (!present_.contains(page)) take_away(page, thread);
  }
}

}  // namespace pudica::rtm
