// What one transaction asks of the hardware, found by following its every instruction.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "rtm/model/thread.h"

namespace pudica::rtm {

class Footprint {
 public:
  explicit Footprint(Code& code) : code_(code) {}

  // Runs the thread up to its next RTM instruction, and returns as Thread::run does.
  int follow(Thread& thread);

  // Words of the form NAME=VALUE.
  [[nodiscard]] std::string describe() const;

 private:
  using Lines = std::set<uint64_t>;

  void note(const Instruction& instruction, const user_regs_struct& registers);
  void note_access(uint64_t address, size_t size, bool writes);

  Code& code_;
  bool preloading_ = true;  // until the first call
  uint64_t instructions_ = 0;
  Lines executed_, read_, written_, preloaded_, prewritten_;
  std::set<std::string> aborting_;
  bool used_sse_ = false, used_avx_ = false;
  uint64_t stack_top_ = 0, stack_lowest_ = UINT64_MAX;
};

}  // namespace pudica::rtm
