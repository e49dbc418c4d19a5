#include "peapods/compiler/secrets.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/EscapeEnumerator.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "peapods/compiler/runtime.h"
#include "peapods/facts/facts.h"
#include "peapods/runtime/abi.h"

namespace pudica::peapods {
namespace {

std::string stays_in_the_binary(const llvm::Value& secret) {
  return "the initial value of secret " + quoted_name(secret.getName()) +
         " would stay in the binary; use pudica_secret_read or pudica_secret_random";
}

// The constant that the instruction puts into the variable, if that is what it does.
const llvm::Constant* constant_stored(const llvm::Instruction& instruction,
                                      const llvm::Value& variable) {
  const llvm::Value* target = nullptr;
  const llvm::Value* value = nullptr;
  if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
    target = store->getPointerOperand();
    value = store->getValueOperand();
  } else if (const auto* fill = llvm::dyn_cast<llvm::MemSetInst>(&instruction)) {
    target = fill->getDest();
    value = fill->getValue();
  } else if (const auto* copy = llvm::dyn_cast<llvm::MemCpyInst>(&instruction)) {
    const auto* source = llvm::dyn_cast<llvm::GlobalVariable>(copy->getSource());
    target = copy->getDest();
    if (source != nullptr && source->isConstant() && source->hasInitializer()) {
      value = source->getInitializer();
    }
  }
  const bool hits = target != nullptr && llvm::getUnderlyingObject(target) == &variable;
  return hits ? llvm::dyn_cast_or_null<llvm::Constant>(value) : nullptr;
}

// Clang puts an initialiser's stores right after the declaration, and at the declaration's line.
void check_initial_value(const SecretLocal& local, bool in_pod, Report& report) {
  const auto line_of = [](const llvm::Instruction& instruction) {
    return instruction.getDebugLoc() ? instruction.getDebugLoc().getLine() : 0;
  };
  auto rest = llvm::make_range(std::next(local.declaration->getIterator()),
                               local.declaration->getParent()->end());
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(rest)) {
    if (llvm::isa<llvm::GetElementPtrInst>(instruction)) continue;
    const llvm::Constant* value = constant_stored(instruction, *local.variable);
    if (line_of(instruction) != line_of(*local.declaration) || (value == nullptr && !in_pod))
      return;
    if (value == nullptr) continue;
    if (!value->isNullValue()) {
      const auto say = in_pod ? &Report::warning : &Report::error;
      (report.*say)(place_of(instruction), stays_in_the_binary(*local.variable));
    }
    if (!in_pod) instruction.eraseFromParent();
  }
}

llvm::Value* size_of(llvm::AllocaInst& variable) {
  llvm::IRBuilder<> builder(&variable);
  const uint64_t element = variable.getDataLayout().getTypeAllocSize(variable.getAllocatedType());
  return builder.CreateMul(builder.CreateZExt(variable.getArraySize(), builder.getInt64Ty()),
                           builder.getInt64(element));
}

// The variable is allocated when it is first used, so a program may fork until then.
void move_to_secret_heap(const SecretLocal& local) {
  llvm::AllocaInst& variable = *local.variable;
  llvm::Function& function = *variable.getFunction();
  llvm::IRBuilder<> builder(&function.getEntryBlock().front());
  llvm::Value* slot =
      builder.CreateAlloca(builder.getPtrTy(), nullptr, variable.getName() + ".slot");
  builder.CreateStore(llvm::ConstantPointerNull::get(builder.getPtrTy()), slot);
  const auto end_local = [&](llvm::IRBuilder<>& at) {
    call_runtime(at, Need::kAlways, "pudica_pod_end_local", at.getVoidTy(), {slot});
  };

  llvm::Value* size = size_of(variable);
  while (!variable.use_empty()) {
    llvm::Use& use = *variable.use_begin();
    auto* user = llvm::cast<llvm::Instruction>(use.getUser());
    auto* join = llvm::dyn_cast<llvm::PHINode>(user);
    builder.SetInsertPoint(join != nullptr ? join->getIncomingBlock(use)->getTerminator() : user);
    if (user == local.declaration || user->isLifetimeStartOrEnd()) {
      end_local(builder);
      user->eraseFromParent();
    } else {
      use.set(call_runtime(builder, Need::kAlways, "pudica_pod_local", builder.getPtrTy(),
                           {slot, size, builder.getInt64(variable.getAlign().value())}));
    }
  }
  variable.eraseFromParent();
  llvm::EscapeEnumerator exits(function, "", false);
  while (llvm::IRBuilder<>* at = exits.Next()) end_local(*at);
}

// A pod's stack is secret already, but holds what earlier calls left there.
void start_at_zero(const SecretLocal& local) {
  llvm::IRBuilder<> builder(local.declaration);
  builder.CreateMemSet(local.variable, builder.getInt8(0), size_of(*local.variable),
                       local.variable->getAlign());
  local.declaration->eraseFromParent();
}

}  // namespace

void check_initial_values(const Marks& marks, Report& report) {
  for (const auto& [variable, place] : marks.secrets) {
    if (variable->hasInitializer() && !variable->getInitializer()->isNullValue()) {
      report.error(place, stays_in_the_binary(*variable));
    }
  }
  for (const SecretLocal& local : marks.locals) {
    check_initial_value(local, marks.inside.contains(local.variable->getFunction()), report);
  }
}

void place_secrets(llvm::Module& module, const Marks& marks) {
  for (const auto& [variable, place] : marks.secrets) {
    if (variable->isDeclaration()) continue;
    variable->setSection(PUDICA_SECRETS_SECTION);  // It wins over any other that the source names.
    // So that the optimiser neither splits it up nor takes it for zero.
    variable->setExternallyInitialized(true);
    llvm::appendToCompilerUsed(module, variable);
    // A copy relocation would move it out of a shared library's secret memory.
    if (variable->hasDefaultVisibility() && !variable->hasLocalLinkage()) {
      variable->setVisibility(llvm::GlobalValue::ProtectedVisibility);
    }
  }
  for (const SecretLocal& local : marks.locals) {
    if (marks.inside.contains(local.variable->getFunction())) {
      start_at_zero(local);
    } else {
      move_to_secret_heap(local);
    }
  }
}

}  // namespace pudica::peapods
