#include "peapods/compiler/metering.h"

#include <llvm/IR/CycleInfo.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "peapods/compiler/runtime.h"

namespace pudica::peapods {
namespace {

// Only the steps' length depends on this guess, and that adapts to aborts.
constexpr uint64_t kInstructionsPerCycle = 3;

uint64_t instructions_in(const llvm::BasicBlock& block) {
  uint64_t count = 0;
  for (const llvm::Instruction& instruction : block) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call != nullptr && call->isInlineAsm()) {
      count += llvm::cast<llvm::InlineAsm>(call->getCalledOperand())->getAsmString().count('\n');
    }
    if (!llvm::isa<llvm::PHINode, llvm::GetElementPtrInst>(instruction)) ++count;
  }
  return count;
}

struct Check {
  uint64_t instructions = 0;
  bool of_stack = false;
};

llvm::Value* stack_pointer(llvm::IRBuilder<>& builder) {
  llvm::LLVMContext& context = builder.getContext();
  llvm::Metadata* name = llvm::MDNode::get(context, llvm::MDString::get(context, "rsp"));
  return builder.CreateIntrinsic(llvm::Intrinsic::read_volatile_register, {builder.getInt64Ty()},
                                 {llvm::MetadataAsValue::get(context, name)});
}

void insert(const Check& check, llvm::Instruction& before) {
  llvm::IRBuilder<> builder(&before);
  llvm::Type* word = builder.getInt64Ty();
  auto* type = llvm::StructType::get(word, word);  // struct pudica_pod_meter
  llvm::GlobalVariable* meter = before.getModule()->getOrInsertGlobal("pudica_pod_meter", type);
  meter->setLinkage(llvm::GlobalValue::ExternalWeakLinkage);

  llvm::SmallVector<llvm::Value*, 2> reasons;
  if (check.instructions > 0) {
    llvm::Value* cost =
        builder.getInt64(llvm::divideCeil(check.instructions, kInstructionsPerCycle));
    llvm::Value* fuel = builder.CreateSub(builder.CreateLoad(word, meter), cost);
    builder.CreateStore(fuel, meter);
    reasons.push_back(builder.CreateIsNeg(fuel));
  }
  if (check.of_stack) {
    llvm::Value* floor = builder.CreateLoad(word, builder.CreateStructGEP(type, meter, 1));
    reasons.push_back(builder.CreateICmpULT(stack_pointer(builder), floor));
  }
  builder.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(
      builder.CreateOr(reasons), before.getIterator(), false,
      llvm::MDBuilder(before.getContext()).createUnlikelyBranchWeights()));
  llvm::CallInst* pause =
      call_runtime(builder, Need::kInPods, "pudica_pod_pause", builder.getVoidTy(), {});
  pause->setCallingConv(llvm::CallingConv::PreserveMost);
  pause->getCalledFunction()->setCallingConv(llvm::CallingConv::PreserveMost);
}

}  // namespace

void add_metering(llvm::Function& clone, bool splits) {
  llvm::BasicBlock& entry = clone.getEntryBlock();
  llvm::Instruction* start = &*entry.getFirstNonPHIOrDbgOrAlloca();
  // The check ends the entry block, and a variable that came after it would be allocated late.
  for (llvm::Instruction& later :
       llvm::make_early_inc_range(llvm::make_range(start->getIterator(), entry.end()))) {
    auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&later);
    if (variable != nullptr && variable->isStaticAlloca())
      variable->moveBefore(start->getIterator());
  }
  llvm::MapVector<llvm::Instruction*, Check> checks;
  checks[start].of_stack = true;

  llvm::CycleInfo cycles;
  cycles.compute(clone);
  for (llvm::BasicBlock& block : clone) {
    const llvm::Cycle* loop = cycles.getCycle(&block);
    llvm::Instruction* payer = loop != nullptr ? &*loop->getHeader()->getFirstInsertionPt() : start;
    if (splits) checks[payer].instructions += instructions_in(block);
    for (llvm::Instruction& instruction : block) {
      auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
      if (variable != nullptr && !variable->isStaticAlloca())
        checks[variable->getNextNode()].of_stack = true;
    }
  }
  for (const auto& [before, check] : checks) insert(check, *before);
}

}  // namespace pudica::peapods
