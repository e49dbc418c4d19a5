// The memory of a process and of all its descendants, as they come and go.
#pragma once

#include <map>
#include <optional>

#include "leak/scanner/process_memory.h"

namespace pudica::leak {

class ProcessTree {
 public:
  // The addresses that a sweep reports have the process's number above this many bits. The root is
  // number 0, and the others count up as they are met.
  static constexpr int kAddressBits = 48;

  explicit ProcessTree(pid_t root) : root_(root) {}

  // Returns the number of bytes read. Throws if the root has gone, or a live process is unreadable.
  size_t sweep(const ProcessMemory::Changed& changed);

 private:
  struct Member {
    explicit Member(uint64_t place) : number(place) {}

    uint64_t number;
    std::optional<ProcessMemory> memory;
  };

  size_t sweep_from(pid_t pid, const ProcessMemory::Changed& changed);
  size_t sweep_one(pid_t pid, const ProcessMemory::Changed& changed);

  pid_t root_;
  std::map<pid_t, Member> members_;
};

}  // namespace pudica::leak
