// The traced program's instructions, and the breakpoints that stand in for some of them.
#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "leak/scanner/process_memory.h"

namespace pudica::rtm {

struct Instruction {
  uint64_t address = 0;
  ZydisDecodedInstruction decoded{};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> all_operands{};

  [[nodiscard]] uint64_t next() const { return address + decoded.length; }
  [[nodiscard]] std::span<const ZydisDecodedOperand> operands() const {
    return std::span(all_operands).first(decoded.operand_count);
  }
  [[nodiscard]] bool is_rtm() const { return decoded.meta.isa_ext == ZYDIS_ISA_EXT_RTM; }
};

// Breakpoints catch the RTM instructions, so the model works the same on a CPU that would fault on
// them, one that always aborts them and one that runs them.
class Code {
 public:
  // Call it while the program is stopped before its first instruction.
  Code(pid_t pid, const leak::ProcessMemory& memory);

  // Call it at the entry point, when the shared libraries are there.
  void find_engines();

  [[nodiscard]] uint64_t entry_point() const { return entry_point_; }
  [[nodiscard]] bool runs_pods() const { return symbols_.contains("pudica_pod_code"); }
  [[nodiscard]] uint64_t symbol(const std::string& name) const;
  // An address as objdump shows it.
  [[nodiscard]] uint64_t in_file(uint64_t address) const { return address - load_bias_; }

  // As it was before any breakpoint.
  const Instruction& at(uint64_t address);

  // Where each instruction begins, in the engine that this address is part of.
  [[nodiscard]] const std::vector<uint64_t>& engine_around(uint64_t address) const;

  // Returns false if there is a breakpoint already.
  bool plant(uint64_t address);
  void remove(uint64_t address);
  [[nodiscard]] bool ever_planted(uint64_t address) const {
    return planted_ever_.contains(address);
  }

 private:
  // Returns what was added to the file's addresses, and its entry point.
  std::pair<uint64_t, uint64_t> read_symbols(const leak::Mapping& first);

  const leak::ProcessMemory& memory_;
  uint64_t load_bias_ = 0;
  uint64_t entry_point_ = 0;
  std::unordered_map<std::string, uint64_t> symbols_;
  std::unordered_map<uint64_t, Instruction> instructions_;
  std::vector<std::vector<uint64_t>> engines_;
  std::unordered_map<uint64_t, uint8_t> covered_;  // the byte under each breakpoint
  std::unordered_set<uint64_t> planted_ever_;
};

}  // namespace pudica::rtm
