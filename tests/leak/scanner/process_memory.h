// The memory of a process that a test started, read again and again.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace pudica::leak {

inline constexpr size_t kPageSize = 4096;
inline constexpr size_t kLineSize = 64;

struct Mapping {
  uint64_t begin = 0, end = 0;
  bool writable = false;
  bool shared = false;
  std::string file;  // if it maps one
};

// An entry of /proc/PID/pagemap.
struct PageEntry {
  // The kernel may move any page, even a locked one, and meanwhile lists it as swapped.
  [[nodiscard]] bool in_use() const { return has(kPresent) || (has(kSwapped) && !has(kGuard)); }
  // Neither a file's page nor the zero page, which a write would have to copy.
  [[nodiscard]] bool is_own() const { return !has(kFile) && (has(kExclusive) || has(kSwapped)); }

  uint64_t bits = 0;

 private:
  enum Bit : uint8_t { kExclusive = 56, kGuard = 58, kFile = 61, kSwapped = 62, kPresent = 63 };

  [[nodiscard]] bool has(Bit bit) const { return (bits >> bit & 1) != 0; }
};

class ProcessMemory {
 public:
  // Gets bytes that are new since the last sweep, with enough of their neighbours to complete any
  // fragment that they are part of.
  using Changed = std::function<void(uint64_t address, std::span<const uint8_t>)>;

  // Access lasts even if the process makes itself undumpable afterwards.
  explicit ProcessMemory(pid_t pid);
  ProcessMemory(const ProcessMemory&) = delete;
  ProcessMemory& operator=(const ProcessMemory&) = delete;
  ~ProcessMemory();

  // Follows the process through an exec, which the open files do not.
  void reopen();

  // These two throw unless they move every byte. Writing works on code too.
  void read(uint64_t address, void* out, size_t size) const;
  void write(uint64_t address, const void* bytes, size_t size) const;

  template <typename T>
  [[nodiscard]] T get(uint64_t address) const {
    T value{};
    read(address, &value, sizeof value);
    return value;
  }

  // Throws if the process has gone.
  [[nodiscard]] std::vector<Mapping> mappings() const;

  [[nodiscard]] std::vector<PageEntry> pages_of(const Mapping& mapping) const;

  // Reads every writable mapping, but for private pages that were never touched, and returns the
  // number of bytes read.
  size_t sweep(const Changed& changed);

 private:
  size_t sweep_run(uint64_t begin, uint64_t end, const Changed& changed);
  size_t read_some(uint64_t address, std::span<uint8_t> out);

  pid_t pid_;
  int memory_ = -1, maps_ = -1, page_map_ = -1;
  bool may_copy_directly_ = true;
  std::vector<uint8_t> buffer_;
  std::unordered_map<uint64_t, std::array<uint8_t, kPageSize>> last_seen_;
};

}  // namespace pudica::leak
