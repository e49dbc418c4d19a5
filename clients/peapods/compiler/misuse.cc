#include "peapods/compiler/misuse.h"

#include <llvm/IR/IntrinsicInst.h>

#include "peapods/facts/checks.h"

namespace pudica::peapods {
namespace {

// A local pointer that is assigned once, and whose own address goes nowhere.
bool is_another_name(const llvm::Value& pointer) {
  if (!llvm::isa<llvm::AllocaInst>(pointer)) return false;
  int assignments = 0;
  for (const llvm::User* user : pointer.users()) {
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(user);
    if (store != nullptr && store->getValueOperand() != &pointer) {
      assignments += llvm::isa<llvm::ConstantPointerNull>(store->getValueOperand()) ? 0 : 1;
    } else if (!llvm::isa<llvm::LoadInst, llvm::LifetimeIntrinsic>(user)) {
      return false;
    }
  }
  return assignments == 1;
}

// Follows an address through ordinary code. A pointer into the secret heap has to be kept
// somewhere, so for one of those only a certain access counts.
class AddressWalk {
 public:
  AddressWalk(const Marks& marks, bool may_be_kept) : marks_(marks), may_be_kept_(may_be_kept) {}

  std::vector<const llvm::Instruction*> misuses_from(const llvm::Value& address) {
    addresses_.insert(&address);
    for (size_t i = 0; i < addresses_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
      for (const llvm::Use& use : addresses_[i]->uses()) visit(use);
    }
    return std::move(misuses_);
  }

 private:
  void visit(const llvm::Use& use) {
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(use.getUser());
    if (instruction != nullptr && marks_.inside.contains(instruction->getFunction())) return;
    // A constant is an address within the secret, or else a table that holds one.
    if (instruction == nullptr ||
        llvm::isa<llvm::GetElementPtrInst, llvm::PHINode, llvm::SelectInst>(instruction)) {
      addresses_.insert(use.getUser());
    } else if (!is_harmless(*instruction, use)) {
      misuses_.push_back(instruction);
    }
  }

  bool is_harmless(const llvm::Instruction& instruction, const llvm::Use& use) {
    if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) return may_get(*call, use);
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    if (store == nullptr) {
      return llvm::isa<llvm::ICmpInst>(instruction) ||
             (may_be_kept_ && !instruction.mayReadOrWriteMemory());
    }
    if (use.getOperandNo() == llvm::StoreInst::getPointerOperandIndex()) return false;
    if (!is_another_name(*store->getPointerOperand())) return may_be_kept_;
    for (const llvm::User* user : store->getPointerOperand()->users()) {
      if (llvm::isa<llvm::LoadInst>(user)) addresses_.insert(user);
    }
    return true;
  }

  [[nodiscard]] bool may_get(const llvm::CallBase& call, const llvm::Use& use) const {
    if (const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&call)) {
      return intrinsic->isAssumeLikeIntrinsic();
    }
    if (!call.isArgOperand(&use)) return false;
    // What is passed or returned by value is copied in the clear.
    const unsigned number = call.getArgOperandNo(&use);
    if (call.isByValArgument(number)) return false;
    llvm::Function* callee = call.getCalledFunction();
    if (callee == nullptr) return may_be_kept_;
    if (marks_.pods.contains(callee) || callee->getName().starts_with("pudica_secret_")) {
      return !call.paramHasAttr(number, llvm::Attribute::StructRet);
    }
    return may_be_kept_ && !(callee->isDeclaration() && in_c_library(callee->getName().str()));
  }

  const Marks& marks_;
  bool may_be_kept_;
  llvm::SetVector<const llvm::Value*> addresses_;
  std::vector<const llvm::Instruction*> misuses_;
};

}  // namespace

std::vector<const llvm::Instruction*> misuses_of(const llvm::Value& address, const Marks& marks) {
  return AddressWalk(marks, false).misuses_from(address);
}

void report_misuses(const llvm::Module& module, const Marks& marks, Report& report) {
  const auto refuse = [&](const std::vector<const llvm::Instruction*>& misuses,
                          const std::string& what) {
    for (const llvm::Instruction* each : llvm::reverse(misuses)) {
      report.error(place_of(*each), used_outside_a_pod(what));
    }
  };
  const auto refuse_variable = [&](const llvm::Value& variable) {
    refuse(misuses_of(variable, marks), "secret " + quoted_name(variable.getName()));
  };
  for (const auto& [variable, place] : marks.secrets) refuse_variable(*variable);
  for (const SecretLocal& local : marks.locals) refuse_variable(*local.variable);
  if (const llvm::Function* allocator = module.getFunction("pudica_secret_alloc")) {
    for (const llvm::User* user : allocator->users()) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(user);
      if (call == nullptr || call->getCalledFunction() != allocator) continue;
      refuse(AddressWalk(marks, true).misuses_from(*call), "memory from pudica_secret_alloc");
    }
  }
}

}  // namespace pudica::peapods
