#include "rtm/model/model.h"

#include <bit>
#include <csignal>
#include <cstddef>
#include <map>
#include <memory>
#include <stdexcept>

#include "engine/engine.h"
#include "engine/machine/core.h"

namespace pudica::rtm {
namespace {

// What XBEGIN reports.
constexpr uint32_t kExplicit = 1;
constexpr uint32_t kRetry = 2;
constexpr uint32_t kConflict = 4;
constexpr uint32_t kCapacity = 8;
constexpr uint32_t kOther = 0;

constexpr uint64_t kZeroFlag = 0x40;
constexpr uint64_t kStatusFlags = 0x8d5;

const std::map<std::string, uint32_t>& causes() {
  static const std::map<std::string, uint32_t> all{{"conflict", kConflict | kRetry},
                                                   {"capacity", kCapacity},
                                                   {"explicit", kExplicit | 0xff000000},
                                                   {"other", kOther}};
  return all;
}

void emulate_xtest(user_regs_struct& registers, bool in_transaction) {
  registers.eflags = (registers.eflags & ~kStatusFlags) | (in_transaction ? 0 : kZeroFlag);
}

// A fault inside a transaction aborts it and is never delivered.
bool is_fault(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
}

}  // namespace

Model::Model(pid_t pid, Events& events, Options options)
    : options_(std::move(options)),
      events_(events),
      memory_(pid),
      code_(pid, memory_),
      random_(options_.seed),
      log_(options_.log, std::ios::app) {
  if (!log_) throw std::runtime_error("cannot write " + options_.log);
  if (!options_.needles.empty()) needles_.emplace(options_.needles);
  code_.plant(code_.entry_point());
}

void Model::log(const std::string& line) { log_ << line << '\n' << std::flush; }

void Model::on_trap(pid_t id) {
  Thread thread(id, events_, code_);
  user_regs_struct& registers = thread.registers;
  if (!code_.ever_planted(registers.rip - 1)) return thread.release(SIGTRAP);
  const Instruction& instruction = code_.at(--registers.rip);

  if (instruction.address == code_.entry_point()) {
    code_.remove(instruction.address);
    code_.find_engines();
    code_.plant(code_.symbol("pudica_cpu_features"));
    return thread.release();
  }
  if (instruction.address == code_.symbol("pudica_cpu_features")) {
    registers.rax = pudica_cpu_features() | PUDICA_CPU_RTM;
    registers.rip = memory_.get<uint64_t>(registers.rsp);
    registers.rsp += sizeof(uint64_t);
    return thread.release();
  }
  switch (instruction.decoded.mnemonic) {
    case ZYDIS_MNEMONIC_XBEGIN:
      return transact(thread);
    case ZYDIS_MNEMONIC_XEND:
      return thread.release(SIGSEGV);
    case ZYDIS_MNEMONIC_XTEST:
      emulate_xtest(registers, false);
      [[fallthrough]];
    case ZYDIS_MNEMONIC_XABORT:
      registers.rip = instruction.next();
      return thread.release();
    default:  // It ran into a breakpoint that was meant for another thread, and is gone by now.
      return thread.release();
  }
}

std::optional<Model::Abort> Model::choose_abort(uint64_t begin) {
  uint64_t percent = 0;
  std::string cause;
  if (!(std::ifstream(options_.aborts) >> percent >> cause)) {
    throw std::runtime_error(options_.aborts + " must hold a percentage and a cause");
  }
  if (random_() % 100 >= percent) return std::nullopt;
  if (cause == "any") cause = std::next(causes().begin(), random_() % causes().size())->first;

  // Arrival n or a later one is chosen once in n times: any point can come up, and few cost much.
  const std::vector<uint64_t>& instructions = code_.engine_around(begin);
  const uint64_t address = instructions[random_() % instructions.size()];
  return Abort{causes().at(cause), address, UINT32_MAX / (1 + (random_() >> 32))};
}

// A step is of a new kind if it has a new place in its operation, or does something new to numbers
// of its shape. Pods' steps have no kinds, so ever fewer of them are taken as samples.
std::optional<std::string> Model::new_kind_of_step(uint64_t core) {
  if (code_.runs_pods()) {
    const std::string number = "step=" + std::to_string(++pod_steps_);
    return std::has_single_bit(pod_steps_) ? std::optional(number) : std::nullopt;
  }
  const auto planned = memory_.get<step>(core + offsetof(pudica_core, step));
  const auto job = memory_.get<recipe>(core + offsetof(pudica_core, program.recipe));
  const std::string shape =
      " shape=" + std::to_string(job.shape) + " jobs=" + std::to_string(job.jobs);
  const std::string kind = "operation=" + std::to_string(job.operation) + shape +
                           " variant=" + std::to_string(job.variant) +
                           " flags=" + std::to_string(planned.flags);
  bool is_new = seen_in_steps_.insert(kind).second;

  std::set<unsigned> opcodes;
  auto address = reinterpret_cast<uint64_t>(planned.next);
  for (int64_t units = planned.units; units > 0; address += sizeof(instruction)) {
    const auto next = memory_.get<instruction>(address);
    units -= opcodes.empty() ? planned.repeats : next.count;
    opcodes.insert(next.opcode);
  }
  std::string listed;
  for (const unsigned opcode : opcodes) {
    is_new |= seen_in_steps_.insert(std::to_string(opcode) + shape).second;
    listed += std::to_string(opcode) + ',';
  }
  return is_new ? std::optional(kind + " opcodes=" + listed) : std::nullopt;
}

Model::Ending Model::run_to_end(Thread& thread, std::optional<Abort> abort, Footprint* footprint) {
  user_regs_struct& registers = thread.registers;
  for (;;) {
    const bool at_abort_point = abort && registers.rip == abort->address;
    if (at_abort_point && abort->arrivals-- <= 1) return {abort->status};

    const Instruction& instruction = code_.at(registers.rip);
    int signal = 0;
    switch (instruction.decoded.mnemonic) {
      case ZYDIS_MNEMONIC_XEND:
        return abort ? Ending{abort->status} : Ending{};
      case ZYDIS_MNEMONIC_XABORT:
        return {kExplicit | static_cast<uint32_t>(instruction.operands()[0].imm.value.u << 24)};
      case ZYDIS_MNEMONIC_XTEST:
        emulate_xtest(registers, true);
        registers.rip = instruction.next();
        break;
      case ZYDIS_MNEMONIC_XBEGIN:
        throw std::runtime_error("the model has no nested transactions");
      default:
        if (footprint != nullptr) {
          signal = footprint->follow(thread);
        } else if (at_abort_point) {
          signal = thread.step();
        } else {
          signal = thread.run(abort ? std::optional(abort->address) : std::nullopt);
        }
    }
    if (signal != 0) return {kOther, is_fault(signal) ? 0 : signal};
  }
}

void Model::inspect(const char* moment, const Thread& thread, const Beginning& beginning,
                    bool key_in_transit) {
  if (!needles_) return;
  log(std::string("inspected ") + moment);
  for (const auto& each : find_residue(*needles_, memory_, thread, beginning, key_in_transit)) {
    const std::string line = std::string("residue ") + moment + ' ' + each;
    if (residue_logged_.insert(line).second) log(line);
  }
}

void Model::transact(Thread& thread) {
  user_regs_struct& registers = thread.registers;
  const Instruction& xbegin = code_.at(registers.rip);
  const Beginning beginning{registers, thread.vector_state()};
  const uint64_t core = beginning.core();
  std::unique_ptr<Rollback> rollback;
  if (code_.runs_pods()) {
    file_pages_.bring_back(memory_);
    rollback = std::make_unique<ProcessRollback>(memory_, thread.id());
  } else {
    rollback = std::make_unique<CoreRollback>(memory_, core);
  }
  const auto caller = memory_.get<uint64_t>(registers.rbp + sizeof(uint64_t));

  const std::optional<Abort> abort = choose_abort(xbegin.address);
  const auto kind = options_.trace && !abort ? new_kind_of_step(core) : std::nullopt;
  Footprint footprint(code_);
  registers.rip = xbegin.next();
  Ending ending = run_to_end(thread, abort, kind ? &footprint : nullptr);
  if (kind) log("trace " + *kind + ' ' + footprint.describe());
  if (rollback->has_faulted()) {
    log("fault");
    ending.abort_status = kOther;
  }

  if (ending.abort_status) {
    const bool at_end = code_.at(registers.rip).decoded.mnemonic == ZYDIS_MNEMONIC_XEND;
    log("abort " + std::to_string(*ending.abort_status) + ' ' +
        (at_end ? "xend" : std::to_string(code_.in_file(registers.rip))));
    registers = beginning.registers;
    rollback->undo(thread);
    thread.set_vector_state(beginning.vector_state);
    registers = beginning.registers;
    registers.rax = *ending.abort_status;
    registers.rip = xbegin.next() + xbegin.operands()[0].imm.value.s;
  } else {
    const auto flags = memory_.get<uint32_t>(core + offsetof(pudica_core, step.flags));
    inspect("at-commit", thread, beginning, (flags & FLAG_INSTALL) != 0);
    log("commit");
    registers.rip = code_.at(registers.rip).next();
  }

  if (needles_ && ending.signal == 0) {
    ending.signal = thread.run(caller);
    inspect(ending.abort_status ? "after-abort" : "after-commit", thread, beginning, false);
  }
  thread.release(ending.signal);
}

}  // namespace pudica::rtm
