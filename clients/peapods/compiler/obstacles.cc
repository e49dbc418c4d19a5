#include "peapods/compiler/obstacles.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/Regex.h>

#include <array>

#include "peapods/facts/checks.h"

namespace pudica::peapods {
namespace {

// The master key lies in those registers.
constexpr const char* kUsesX87 = "uses the x87 or MMX registers, as long double does";
constexpr const char* kSavesRegisters = "saves or restores all registers";
constexpr const char* kCallsForMathematics = "calls the mathematical library";
constexpr const char* kTransacts = "begins or ends a transaction";

struct Rule {
  llvm::Regex pattern;
  const char* deed;
};

template <size_t kSize>
std::optional<std::string> first_broken(const std::array<Rule, kSize>& rules,
                                        llvm::StringRef text) {
  for (const Rule& rule : rules) {
    if (rule.pattern.match(text)) return rule.deed;
  }
  return std::nullopt;
}

Rule on_statement(const std::string& start, const char* deed) {
  return {llvm::Regex("(^|[;\n]|[0-9}]:)[ \t]*(" + start + ")", llvm::Regex::IgnoreCase), deed};
}

Rule on_mnemonics(const std::string& mnemonics, const char* deed) {
  return on_statement("(" + mnemonics + ")([ \t\n;]|$)", deed);
}

Rule on_register(const std::string& name, const char* deed) {
  return {llvm::Regex("(^|[^a-z0-9_])(" + name + ")([^a-z0-9_]|$)", llvm::Regex::IgnoreCase), deed};
}

std::optional<std::string> obstacle_in_assembly(const llvm::InlineAsm& assembly) {
  static const std::array rules{
      on_mnemonics("syscall|sysenter|int", "makes a system call"),
      on_statement("call[lq]?[ \t]+[^0-9 \t]", "calls out of its assembly"),
      on_mnemonics("f?x(save|rstor)[a-z0-9]*", kSavesRegisters),
      on_mnemonics("f[a-z0-9]+|emms", kUsesX87),
      on_mnemonics("xbegin|xend|xabort", kTransacts),
      // A clone would define these a second time.
      on_statement("[a-z_.][a-z_.0-9]*:", "defines a named label in assembly"),
      on_statement("[.]macro", "defines a macro in assembly"),
      on_register("mm[0-7]", kUsesX87),
      on_register("rsp", "uses the stack pointer in assembly"),
  };
  static const llvm::Regex x87_constraint("(^|,)[=&~*]*([yf]|[{](st|mm)[^}]*[}])(,|$)");
  if (x87_constraint.match(assembly.getConstraintString())) return kUsesX87;
  static const llvm::Regex comment("/[*]([^*]|[*]+[^*/])*[*]+/|(#|//)[^\n]*");
  std::string text = assembly.getAsmString().str();
  while (comment.match(text)) text = comment.sub(" ", text);
  return first_broken(rules, text);
}

// The code generator may turn these into calls of the mathematical library.
bool becomes_a_call(const llvm::IntrinsicInst& call) {
  llvm::StringRef name = llvm::Intrinsic::getBaseName(call.getIntrinsicID());
  name = name.rsplit('.').second;
  return !call.getCalledFunction()->isTargetIntrinsic() && call.arg_size() > 0 &&
         call.getArgOperand(0)->getType()->isFPOrFPVectorTy() && name != "fabs" && name != "sqrt" &&
         name != "copysign" && name != "fmin" && name != "fmax" && name != "fadd" &&
         name != "fmul" && in_c_library(name.str());
}

std::optional<std::string> obstacle_in_intrinsic(const llvm::IntrinsicInst& call) {
  static const std::array rules{
      Rule{llvm::Regex("^llvm.threadlocal"), "uses a thread-local variable"},
      Rule{llvm::Regex("^llvm.powi"), kCallsForMathematics},
      Rule{llvm::Regex("^llvm.x86.mmx"), kUsesX87},
      Rule{llvm::Regex("^llvm.x86.f?x(save|rstor)"), kSavesRegisters},
      Rule{llvm::Regex("^llvm.x86.x(begin|end|abort)"), kTransacts},
  };
  if (becomes_a_call(call)) return kCallsForMathematics;
  return first_broken(rules, call.getCalledFunction()->getName());
}

bool handles(const llvm::Instruction& instruction, const llvm::Type* type) {
  const auto has_it = [&](const llvm::Value* value) { return value->getType() == type; };
  return has_it(&instruction) || llvm::any_of(instruction.operand_values(), has_it);
}

}  // namespace

std::optional<std::string> obstacle_in(const llvm::Instruction& instruction) {
  llvm::LLVMContext& context = instruction.getContext();
  if (handles(instruction, llvm::Type::getX86_FP80Ty(context))) return kUsesX87;
  if (handles(instruction, llvm::Type::getFP128Ty(context))) return "uses __float128";
  if (instruction.isAtomic() && handles(instruction, llvm::Type::getInt128Ty(context)))
    return "uses a 16-byte atomic";
  if (instruction.getOpcode() == llvm::Instruction::FRem) return kCallsForMathematics;
  // Its table of labels would lead out of the clone.
  if (llvm::isa<llvm::IndirectBrInst>(instruction)) return "makes a computed goto";
  if (const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
    return obstacle_in_intrinsic(*intrinsic);
  }
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  if (call == nullptr || !call->isInlineAsm()) return std::nullopt;
  return obstacle_in_assembly(*llvm::cast<llvm::InlineAsm>(call->getCalledOperand()));
}

}  // namespace pudica::peapods
