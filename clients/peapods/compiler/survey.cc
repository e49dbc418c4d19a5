#include "peapods/compiler/survey.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/xxhash.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include <set>
#include <tuple>

#include "peapods/compiler/misuse.h"
#include "peapods/compiler/obstacles.h"

namespace pudica::peapods {
namespace {

// Such as a flag that says "ready", a count of calls, or what CPUID has answered.
bool is_bookkeeping(const llvm::StoreInst& store) {
  using namespace llvm::PatternMatch;
  const llvm::Value* value = store.getValueOperand();
  const auto* call = llvm::dyn_cast<llvm::CallBase>(value);
  return llvm::isa<llvm::Constant>(value) ||
         match(value, m_Add(m_Load(m_Specific(store.getPointerOperand())), m_ConstantInt())) ||
         (call != nullptr && call->isInlineAsm() && call->arg_empty());
}

const llvm::GlobalVariable* variable_at(const llvm::Value* address) {
  const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(llvm::getUnderlyingObject(address));
  return variable != nullptr && !variable->isConstant() ? variable : nullptr;
}

// Those in which the instruction stores what it was given, and those that look like scratch space
// and whose address it passes on.
llvm::SmallVector<const llvm::GlobalVariable*> variables_written_by(
    const llvm::Instruction& instruction) {
  llvm::SmallVector<const llvm::GlobalVariable*> written;
  const auto pass_on = [&](const llvm::Value* address) {
    const llvm::GlobalVariable* variable = variable_at(address);
    if (variable != nullptr && variable->hasInitializer() &&
        variable->getInitializer()->isNullValue()) {
      written.push_back(variable);
    }
  };
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
    if (!is_bookkeeping(*store)) written.push_back(variable_at(store->getPointerOperand()));
    pass_on(store->getValueOperand());
  } else if (const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&instruction)) {
    written.push_back(variable_at(copy->getDest()));
  } else if (call != nullptr && !llvm::isa<llvm::IntrinsicInst>(call)) {
    llvm::for_each(call->args(), pass_on);
  }
  llvm::erase(written, nullptr);
  return written;
}

class Surveyor {
 public:
  Surveyor(llvm::Module& module, const Marks& marks)
      : module_(module),
        marks_(marks),
        tag_(llvm::utohexstr(static_cast<uint32_t>(
            llvm::xxh3_64bits(module.getSourceFileName() + llvm::getUniqueModuleId(&module))))) {}

  Facts run() {
    for (const std::string& name : marks_.allowed) add({Kind::kAllowed, name});
    for (const auto& [secret, place] : marks_.secrets) {
      add({secret->isDeclaration() ? Kind::kTakenForSecret : Kind::kSecret, name_of(*secret), "",
           place});
    }
    for (const auto& [pod, place] : marks_.pods) {
      add({pod->isDeclaration() ? Kind::kTakenForPod : Kind::kPod, name_of(*pod), "", place});
    }
    for (llvm::Function& function : module_) note_function(function);
    for (const llvm::GlobalAlias& alias : module_.aliases()) {
      add({Kind::kDefined, name_of(alias)});
      add({Kind::kCalls, name_of(alias), name_of(*alias.getAliaseeObject())});
    }
    for (const llvm::GlobalIFunc& chosen : module_.ifuncs()) add({Kind::kDefined, name_of(chosen)});
    for (const llvm::GlobalVariable& variable : module_.globals()) {
      if (variable.hasLocalLinkage()) continue;
      if (!variable.isDeclaration()) {
        add({Kind::kDefined, name_of(variable)});
        continue;
      }
      for (const llvm::Instruction* misuse : misuses_of(variable, marks_)) {
        add({Kind::kUses, name_of(variable), "", place_of(*misuse)});
      }
    }
    return std::move(facts_);
  }

 private:
  // One place is enough for each.
  void add(Fact fact) {
    if (known_.emplace(fact.kind, fact.subject, fact.object).second)
      facts_.push_back(std::move(fact));
  }

  [[nodiscard]] std::string name_of(const llvm::GlobalValue& value) const {
    const std::string name = llvm::GlobalValue::dropLLVMManglingEscape(value.getName()).str();
    return value.hasLocalLinkage() ? name + kFileTag + tag_ : name;
  }

  void note_function(llvm::Function& function) {
    if (function.isDeclarationForLinker() || function.hasFnAttribute(llvm::Attribute::Naked))
      return;
    const std::string name = name_of(function);
    // What a pod itself stores is its result, and a function that is given nothing knows no secret.
    const bool may_spill = !marks_.pods.contains(&function) &&
                           (!function.arg_empty() || marks_.inside.contains(&function));
    add({Kind::kDefined, name});
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      if (const auto obstacle = obstacle_in(instruction)) {
        add({Kind::kObstacle, name, *obstacle, place_of(instruction)});
      }
      note_call(name, instruction);
      if (!may_spill) continue;
      for (const llvm::GlobalVariable* variable : variables_written_by(instruction)) {
        add({Kind::kStores, name, name_of(*variable), place_of(instruction)});
      }
    }
  }

  void note_call(const std::string& caller, const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call == nullptr || llvm::isa<llvm::IntrinsicInst>(call)) return;
    if (const auto* callee = llvm::dyn_cast<llvm::GlobalValue>(call->getCalledOperand())) {
      add({Kind::kCalls, caller, name_of(*callee), place_of(instruction)});
    }
  }

  llvm::Module& module_;
  const Marks& marks_;
  std::string tag_;
  std::set<std::tuple<Kind, std::string, std::string>> known_;
  Facts facts_;
};

}  // namespace

Facts survey(llvm::Module& module, const Marks& marks) { return Surveyor(module, marks).run(); }

// IR has no way to ask for a section that is linked but not loaded.
void embed(const Facts& facts, llvm::Module& module) {
  std::string assembly;
  llvm::raw_string_ostream out(assembly);
  out << ".pushsection " << kFactsSection << ",\"R\",@progbits\n.ascii \"";
  out.write_escaped(encode(facts)) << "\"\n.popsection";
  module.appendModuleInlineAsm(assembly);
}

}  // namespace pudica::peapods
