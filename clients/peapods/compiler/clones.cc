#include "peapods/compiler/clones.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Support/Regex.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "peapods/compiler/marks.h"
#include "peapods/compiler/metering.h"
#include "peapods/compiler/obstacles.h"
#include "peapods/compiler/runtime.h"
#include "peapods/facts/facts.h"
#include "peapods/runtime/abi.h"

namespace pudica::peapods {
namespace {

// A copy or a fill of more bytes goes to the runtime, which can split it.
constexpr uint64_t kLongestInlineCopy = 256;

llvm::Function* clone_of(llvm::Function& original, bool splits) {
  llvm::ValueToValueMapTy unused;
  llvm::Function* clone = llvm::CloneFunction(&original, unused);
  clone->setName(original.getName() + (splits ? ".pod.split" : ".pod"));
  clone->setLinkage(llvm::GlobalValue::InternalLinkage);
  clone->setComdat(nullptr);
  clone->setSection("");
  clone->removeFnAttr(llvm::Attribute::Memory);
  // With these the code generator would call a library, or clear the key's registers.
  clone->removeFnAttr(llvm::Attribute::MinSize);
  for (const char* name : {"instrument-function-entry-inlined", "instrument-function-exit-inlined",
                           "fentry-call", "zero-call-used-regs"}) {
    clone->removeFnAttr(name);
  }
  // However large a frame is, it then meets the guard page.
  clone->addFnAttr("probe-stack", "inline-asm");
  // VZEROUPPER aborts a transaction.
  const llvm::StringRef features = clone->getFnAttribute("target-features").getValueAsString();
  if (splits) clone->addFnAttr("target-features", (features + ",-vzeroupper").str());
  return clone;
}

// The facts cover direct calls. This covers a function that a pod reaches through a pointer.
void stop_at_obstacles(llvm::Function& clone) {
  for (llvm::BasicBlock& block : clone) {
    for (llvm::Instruction& instruction : block) {
      const std::optional<std::string> obstacle = obstacle_in(instruction);
      if (!obstacle || llvm::isa<llvm::PHINode>(instruction)) continue;
      llvm::IRBuilder<> builder(&instruction);
      const std::string deed = *obstacle + " at " + place_of(instruction) + ", which no pod can";
      call_runtime(builder, Need::kInPods, "pudica_pod_stop", builder.getVoidTy(),
                   {builder.CreateGlobalString(deed)});
      llvm::changeToUnreachable(&instruction);
      break;
    }
  }
  llvm::EliminateUnreachableBlocks(clone);
}

// CPUID aborts every transaction, so the runtime runs it between two.
void divert_cpuid(llvm::CallBase& call) {
  static const llvm::Regex cpuid("(^|[;[:space:]])cpuid([;[:space:]]|$)", llvm::Regex::IgnoreCase);
  const auto& assembly = *llvm::cast<llvm::InlineAsm>(call.getCalledOperand());
  std::string text = assembly.getAsmString().str();
  if (!cpuid.match(text)) return;
  while (cpuid.match(text)) {
    text = cpuid.sub("\\1.weak pudica_pod_cpuid\\ncall pudica_pod_cpuid@PLT\\2", text);
  }
  std::string constraints = assembly.getConstraintString().str() + ",~{memory}";
  for (int number = 0; number < 32; ++number)
    constraints += ",~{xmm" + std::to_string(number) + "}";
  for (int number = 0; number < 8; ++number) constraints += ",~{k" + std::to_string(number) + "}";
  call.setCalledOperand(llvm::InlineAsm::get(assembly.getFunctionType(), text, constraints, true,
                                             assembly.isAlignStack(), assembly.getDialect()));
}

// The code generator would call the C library's. Returns the call that now stands for it, if any.
llvm::CallInst* lower_memory_intrinsic(llvm::MemIntrinsic& intrinsic) {
  if (intrinsic.isForceInlined()) return nullptr;
  llvm::IRBuilder<> builder(&intrinsic);
  const auto* fill = llvm::dyn_cast<llvm::MemSetInst>(&intrinsic);
  const auto* size = llvm::dyn_cast<llvm::ConstantInt>(intrinsic.getLength());
  llvm::Value* source = intrinsic.getArgOperand(1);
  llvm::CallInst* call = nullptr;
  if (size == nullptr || size->getZExtValue() > kLongestInlineCopy ||
      llvm::isa<llvm::MemMoveInst>(intrinsic)) {
    if (fill != nullptr) source = builder.CreateZExt(source, builder.getInt32Ty());
    const llvm::FunctionCallee function = intrinsic.getModule()->getOrInsertFunction(
        fill != nullptr ? "memset" : "memmove", builder.getPtrTy(), builder.getPtrTy(),
        source->getType(), builder.getInt64Ty());
    call = builder.CreateCall(function,
                              {intrinsic.getRawDest(), source,
                               builder.CreateZExt(intrinsic.getLength(), builder.getInt64Ty())});
  } else if (fill != nullptr) {
    builder.CreateMemSetInline(intrinsic.getRawDest(), intrinsic.getDestAlign(), source,
                               intrinsic.getLength(), intrinsic.isVolatile());
  } else {
    builder.CreateMemCpyInline(intrinsic.getRawDest(), intrinsic.getDestAlign(), source,
                               intrinsic.getParamAlign(1), intrinsic.getLength(),
                               intrinsic.isVolatile());
  }
  intrinsic.eraseFromParent();
  return call;
}

// Each function, with its address if a pointer or another file can name it.
using Originals = std::vector<std::pair<llvm::Function*, llvm::Constant*>>;

Originals originals_in(llvm::Module& module) {
  Originals originals;
  for (llvm::Function& function : module) {
    if (function.isDeclarationForLinker() || function.hasFnAttribute(llvm::Attribute::Naked))
      continue;
    // An alias names this very definition, even if the linker gives its name to another.
    const bool is_named = !function.hasLocalLinkage() || function.hasAddressTaken();
    originals.emplace_back(
        &function, is_named
                       ? llvm::GlobalAlias::create(llvm::GlobalValue::PrivateLinkage, "", &function)
                       : nullptr);
  }
  return originals;
}

class Cloner {
 public:
  Cloner(llvm::Module& module, bool splits)
      : module_(module),
        splits_(splits),
        pointer_(llvm::PointerType::getUnqual(module.getContext())),
        pair_(llvm::StructType::get(pointer_, pointer_)) {}

  void run(const Originals& originals) {
    for (const auto& [original, address] : originals)
      clones_[original] = clone_of(*original, splits_);
    list_pairs(originals);
    for (const auto& [original, clone] : clones_) {
      std::vector<llvm::CallBase*> calls;
      stop_at_obstacles(*clone);
      for (llvm::Instruction& instruction : llvm::instructions(*clone)) {
        instruction.setMetadata(llvm::LLVMContext::MD_nontemporal, nullptr);  // It may abort.
        if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) calls.push_back(call);
      }
      for (llvm::CallBase* call : calls) redirect(*call);
      add_metering(*clone, splits_);
    }
  }

 private:
  void list_pairs(const Originals& originals) {
    std::vector<llvm::Constant*> pairs;
    for (const auto& [original, address] : originals) {
      if (address != nullptr)
        pairs.push_back(llvm::ConstantStruct::get(pair_, address, clones_[original]));
    }
    if (pairs.empty()) return;
    auto* type = llvm::ArrayType::get(pair_, pairs.size());
    auto* table = new llvm::GlobalVariable(module_, type, false, llvm::GlobalValue::InternalLinkage,
                                           llvm::ConstantArray::get(type, pairs), "pudica.pairs");
    table->setSection(splits_ ? PUDICA_SPLIT_PAIRS_SECTION : PUDICA_PAIRS_SECTION);
    llvm::appendToUsed(module_, table);
  }

  void redirect(llvm::CallBase& call) {
    if (auto* intrinsic = llvm::dyn_cast<llvm::MemIntrinsic>(&call)) {
      if (llvm::CallInst* lowered = lower_memory_intrinsic(*intrinsic)) redirect(*lowered);
    } else if (call.getIntrinsicID() == llvm::Intrinsic::x86_avx_vzeroupper) {
      call.eraseFromParent();
    } else if (call.isInlineAsm()) {
      divert_cpuid(call);
    } else if (!llvm::isa<llvm::IntrinsicInst>(call) &&
               call.getCalledOperand()->getName() != "pudica_pod_stop") {
      call.removeFnAttr(llvm::Attribute::Memory);
      call.setCalledOperand(clone_for(call));
    }
  }

  llvm::Value* clone_for(llvm::CallBase& call) {
    llvm::Value* callee = call.getCalledOperand();
    auto* function = llvm::dyn_cast<llvm::Function>(callee);
    if (clones_.contains(function) && function->isDSOLocal() && !function->isInterposable())
      return clones_[function];
    if (auto* named = llvm::dyn_cast<llvm::GlobalValue>(callee)) return imported(*named, call);
    llvm::IRBuilder<> builder(&call);
    const std::string deed =
        "calls, through a pointer at " + place_of(call) + ", code that pudica-cc did not compile";
    return find(builder, callee, builder.CreateGlobalString(deed));
  }

  static llvm::Value* find(llvm::IRBuilder<>& builder, llvm::Value* original, llvm::Value* deed) {
    return call_runtime(builder, Need::kInPods, "pudica_pod_find", builder.getPtrTy(),
                        {original, deed});
  }

  // The file has a pair for each function that it imports, and the first call fills in the clone.
  llvm::Value* imported(llvm::GlobalValue& callee, llvm::CallBase& call) {
    llvm::IRBuilder<> builder(&call);
    auto& [pair, deed] = imports_[&callee];
    if (pair == nullptr) {
      pair = new llvm::GlobalVariable(
          module_, pair_, false, llvm::GlobalValue::PrivateLinkage,
          llvm::ConstantStruct::get(pair_, &callee, llvm::ConstantPointerNull::get(pointer_)));
      const llvm::StringRef name = llvm::GlobalValue::dropLLVMManglingEscape(callee.getName());
      deed = builder.CreateGlobalString("calls " + quoted_name(name) +
                                        ", which pudica-cc did not compile");
    }
    llvm::Value* place = builder.CreateStructGEP(pair_, pair, 1);
    llvm::Value* is_missing = builder.CreateIsNull(builder.CreateLoad(pointer_, place));
    builder.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(
        is_missing, call.getIterator(), false,
        llvm::MDBuilder(call.getContext()).createUnlikelyBranchWeights()));
    builder.CreateStore(find(builder, builder.CreateLoad(pointer_, pair), deed), place);
    builder.SetInsertPoint(&call);
    return builder.CreateLoad(pointer_, place);
  }

  llvm::Module& module_;
  bool splits_;
  llvm::PointerType* pointer_;
  llvm::StructType* pair_;  // struct pudica_pod_pair
  llvm::MapVector<llvm::Function*, llvm::Function*> clones_;
  llvm::DenseMap<llvm::GlobalValue*, std::pair<llvm::GlobalVariable*, llvm::Constant*>> imports_;
};

}  // namespace

void make_clones(llvm::Module& module) {
  const Originals originals = originals_in(module);
  for (const bool splits : {false, true}) Cloner(module, splits).run(originals);
}

}  // namespace pudica::peapods
