#include "rtm/model/footprint.h"

#include <algorithm>
#include <bitset>
#include <sstream>
#include <stdexcept>

namespace pudica::rtm {
namespace {

using leak::kLineSize;
using RegisterSet = std::bitset<ZYDIS_REGISTER_MAX_VALUE + 1>;

constexpr size_t kL1Sets = 64;

ZydisRegister whole(ZydisRegister part) {
  return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

uint64_t value_of(ZydisRegister name, const Instruction& instruction, const user_regs_struct& r) {
  if (name == ZYDIS_REGISTER_NONE) return 0;
  if (name == ZYDIS_REGISTER_RIP) return instruction.next();
  if (ZydisRegisterGetClass(name) != ZYDIS_REGCLASS_GPR64) {
    throw std::runtime_error(std::string("cannot follow an address in ") +
                             ZydisRegisterGetString(name));
  }
  const std::array by_number{r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi,
                             r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
  return by_number.at(ZydisRegisterGetId(name));
}

bool touches_memory(const Instruction& instruction, const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
         instruction.decoded.mnemonic != ZYDIS_MNEMONIC_NOP;
}

bool uses(const Instruction& instruction, ZydisRegisterClass registers) {
  return std::ranges::any_of(instruction.operands(), [&](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetClass(operand.reg.value) == registers;
  });
}

// Those that always abort a transaction, and those that may on some CPU or under a hypervisor.
bool may_abort(const Instruction& instruction) {
  static const std::set categories{
      ZYDIS_CATEGORY_CLFLUSHOPT, ZYDIS_CATEGORY_CLWB,       ZYDIS_CATEGORY_INTERRUPT,
      ZYDIS_CATEGORY_IO,         ZYDIS_CATEGORY_IOSTRINGOP, ZYDIS_CATEGORY_MMX,
      ZYDIS_CATEGORY_RDRAND,     ZYDIS_CATEGORY_RDSEED,     ZYDIS_CATEGORY_SEGOP,
      ZYDIS_CATEGORY_SYSCALL,    ZYDIS_CATEGORY_SYSRET,     ZYDIS_CATEGORY_SYSTEM,
      ZYDIS_CATEGORY_VTX,        ZYDIS_CATEGORY_X87_ALU,    ZYDIS_CATEGORY_XSAVE,
      ZYDIS_CATEGORY_XSAVEOPT};
  const std::string_view name = ZydisMnemonicGetString(instruction.decoded.mnemonic);
  const auto is_named = [&](std::string_view start) { return name.starts_with(start); };
  static constexpr std::array kNames{"cpuid",  "pause",       "vzeroupper", "clflush", "movnt",
                                     "vmovnt", "vmaskmovdqu", "maskmovdqu", "popf",    "cli",
                                     "sti",    "fxsave",      "fxrstor",    "ud2"};
  return categories.contains(instruction.decoded.meta.category) ||
         std::ranges::any_of(kNames, is_named) || uses(instruction, ZYDIS_REGCLASS_MMX) ||
         uses(instruction, ZYDIS_REGCLASS_X87) || uses(instruction, ZYDIS_REGCLASS_DEBUG) ||
         uses(instruction, ZYDIS_REGCLASS_CONTROL) || uses(instruction, ZYDIS_REGCLASS_SEGMENT);
}

// Whether the instruction runs exactly once and goes on to the next.
bool is_straight(const Instruction& instruction) {
  constexpr auto kRepeats = ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
  return !instruction.is_rtm() && !uses(instruction, ZYDIS_REGCLASS_IP) &&
         (instruction.decoded.attributes & kRepeats) == 0;
}

bool address_depends_on(const Instruction& instruction, const RegisterSet& changed) {
  return std::ranges::any_of(instruction.operands(), [&](const ZydisDecodedOperand& operand) {
    return touches_memory(instruction, operand) &&
           (changed[operand.mem.base] || changed[operand.mem.index]);
  });
}

void add_changes(const Instruction& instruction, RegisterSet& changed) {
  for (const ZydisDecodedOperand& operand : instruction.operands()) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
        (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) {
      changed.set(whole(operand.reg.value));
    }
  }
  changed.reset(ZYDIS_REGISTER_NONE);
}

void add_lines(std::set<uint64_t>& lines, uint64_t address, size_t size) {
  for (uint64_t line = address / kLineSize; line * kLineSize < address + size; ++line) {
    lines.insert(line);
  }
}

size_t count_outside(const std::set<uint64_t>& lines, const std::set<uint64_t>& allowed) {
  return std::ranges::count_if(lines, [&](uint64_t line) { return !allowed.contains(line); });
}

}  // namespace

// A stop costs microseconds, so the thread runs on for as long as its addresses can be foreseen.
int Footprint::follow(Thread& thread) {
  const user_regs_struct& registers = thread.registers;
  int signal = 0;
  while (signal == 0 && !code_.at(registers.rip).is_rtm()) {
    const Instruction* instruction = &code_.at(registers.rip);
    if (!is_straight(*instruction)) {
      note(*instruction, registers);
      signal = thread.step();
      continue;
    }
    RegisterSet changed;
    while (is_straight(*instruction) && !address_depends_on(*instruction, changed)) {
      note(*instruction, registers);
      add_changes(*instruction, changed);
      instruction = &code_.at(instruction->next());
    }
    signal = thread.run(instruction->address);
  }
  add_lines(executed_, registers.rip, code_.at(registers.rip).decoded.length);
  return signal;
}

void Footprint::note(const Instruction& instruction, const user_regs_struct& registers) {
  if (instructions_++ == 0) stack_top_ = registers.rsp;
  if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL) preloading_ = false;
  add_lines(executed_, instruction.address, instruction.decoded.length);
  if (may_abort(instruction))
    aborting_.insert(ZydisMnemonicGetString(instruction.decoded.mnemonic));
  if (instruction.decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY) {
    used_sse_ |= uses(instruction, ZYDIS_REGCLASS_XMM);
  } else {
    used_avx_ |= uses(instruction, ZYDIS_REGCLASS_YMM) || uses(instruction, ZYDIS_REGCLASS_ZMM);
  }
  if (used_sse_ && used_avx_) aborting_.insert("sse-with-avx");

  for (const ZydisDecodedOperand& operand : instruction.operands()) {
    if (!touches_memory(instruction, operand)) continue;
    const bool writes = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
    const size_t size = operand.size / 8;
    uint64_t address = value_of(operand.mem.base, instruction, registers) + operand.mem.disp.value +
                       (value_of(operand.mem.index, instruction, registers) * operand.mem.scale);
    if (operand.mem.base == ZYDIS_REGISTER_RSP) {
      const bool pushes = writes && operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
      if (pushes) address -= size;
      stack_lowest_ = std::min(stack_lowest_, address);
    }
    note_access(address, size, writes);
  }
}

void Footprint::note_access(uint64_t address, size_t size, bool writes) {
  add_lines(writes ? written_ : read_, address, size);
  if (preloading_) add_lines(preloaded_, address, size);
  if (preloading_ && writes) add_lines(prewritten_, address, size);
}

std::string Footprint::describe() const {
  std::array<size_t, kL1Sets> in_set{};
  for (const uint64_t line : written_) ++in_set.at(line % kL1Sets);
  std::ostringstream text;
  text << "instructions=" << instructions_ << " written_bytes=" << written_.size() * kLineSize
       << " most_in_a_set=" << std::ranges::max(in_set)
       << " preloaded_bytes=" << preloaded_.size() * kLineSize
       << " cold_code=" << count_outside(executed_, preloaded_)
       << " cold_reads=" << count_outside(read_, preloaded_)
       << " cold_writes=" << count_outside(written_, prewritten_)
       << " stack_bytes=" << stack_top_ - stack_lowest_ << " aborting=";
  for (const std::string& name : aborting_) text << name << ',';
  return text.str();
}

}  // namespace pudica::rtm
