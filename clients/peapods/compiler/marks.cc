#include "peapods/compiler/marks.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <filesystem>

#include "peapods/runtime/abi.h"

namespace pudica::peapods {
namespace {

constexpr llvm::StringRef kPodMark = "pudica.pod";
constexpr llvm::StringRef kAllowMark = "pudica.allow=";

// A call, or an entry of llvm.global.annotations: the marked thing, the mark, a file and a line.
struct Annotation {
  llvm::Value* target;
  llvm::StringRef mark;
  std::string place;

  explicit Annotation(const llvm::User& user) : target(user.getOperand(0)->stripPointerCasts()) {
    llvm::StringRef file;
    llvm::getConstantStringInfo(user.getOperand(1), mark);
    llvm::getConstantStringInfo(user.getOperand(2), file);
    const uint64_t line = llvm::cast<llvm::ConstantInt>(user.getOperand(3))->getZExtValue();
    place = (file + ":" + llvm::Twine(line)).str();
  }
};

void refuse_mark(const Annotation& annotation, Report& report) {
  report.error(annotation.place, annotation.mark == kPodMark
                                     ? "PUDICA_POD marks only functions"
                                     : "a secret cannot be returned by value");
}

// Returns false if the mark is someone else's.
bool note_global_mark(Annotation annotation, Marks& marks, Report& report) {
  auto* function = llvm::dyn_cast<llvm::Function>(annotation.target);
  auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(annotation.target);
  if (annotation.mark == kPodMark && function != nullptr) {
    marks.pods[function] = annotation.place;
  } else if (annotation.mark == kSecretMark && variable != nullptr) {
    marks.secrets[variable] = annotation.place;
  } else if (annotation.mark == kPodMark || annotation.mark == kSecretMark) {
    refuse_mark(annotation, report);
  } else if (annotation.mark.consume_front(kAllowMark)) {
    marks.allowed.push_back(annotation.mark.str());
  } else {
    return false;
  }
  return true;
}

void take_global_marks(llvm::Module& module, Marks& marks, Report& report) {
  llvm::GlobalVariable* list = module.getNamedGlobal("llvm.global.annotations");
  if (list == nullptr) return;
  std::vector<llvm::Constant*> others;
  for (llvm::Value* entry : list->getInitializer()->operand_values()) {
    auto* constant = llvm::cast<llvm::Constant>(entry);
    if (!note_global_mark(Annotation(*constant), marks, report)) others.push_back(constant);
  }
  if (others.empty()) {
    list->eraseFromParent();
  } else {
    auto* type = llvm::ArrayType::get(others.front()->getType(), others.size());
    list->replaceInitializer(llvm::ConstantArray::get(type, others));
  }
  for (const llvm::GlobalValue& value : module.global_values()) value.removeDeadConstantUsers();
}

void find_local_marks(llvm::Function& function, Marks& marks, Report& report) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (call == nullptr || (call->getIntrinsicID() != llvm::Intrinsic::var_annotation &&
                            call->getIntrinsicID() != llvm::Intrinsic::ptr_annotation)) {
      continue;
    }
    const Annotation annotation(*call);
    auto* variable = llvm::dyn_cast<llvm::AllocaInst>(call->getArgOperand(0));
    if (annotation.mark == kSecretMark && variable != nullptr) {
      marks.locals.push_back({variable, call});
    } else if (annotation.mark == kPodMark || annotation.mark == kSecretMark) {
      refuse_mark(annotation, report);
    }
  }
}

// Of all static functions, those go that are used other than in a call from one that stays.
void find_inside(const llvm::Module& module, Marks& marks) {
  for (const llvm::Function& function : module) {
    if (function.hasLocalLinkage()) marks.inside.insert(&function);
  }
  for (const auto& [pod, place] : marks.pods) marks.inside.insert(pod);
  const auto is_outside = [&](const llvm::Use& use) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    return call == nullptr || !call->isCallee(&use) || !marks.inside.contains(call->getFunction());
  };
  const auto must_go = [&](const llvm::Function* function) {
    return !marks.pods.contains(const_cast<llvm::Function*>(function)) &&
           llvm::any_of(function->uses(), is_outside);
  };
  while (marks.inside.remove_if(must_go)) {
  }
}

}  // namespace

Marks take_marks(llvm::Module& module, Report& report) {
  Marks marks;
  take_global_marks(module, marks, report);
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (variable.getSection() == PUDICA_SECRETS_SECTION)
      marks.secrets.try_emplace(&variable, module.getSourceFileName());
  }
  for (llvm::Function& function : module) find_local_marks(function, marks, report);
  find_inside(module, marks);
  return marks;
}

std::string place_of(const llvm::Instruction& instruction) {
  const llvm::DISubprogram* function = instruction.getFunction()->getSubprogram();
  const llvm::DILocation* location = instruction.getDebugLoc();
  if (function == nullptr) return instruction.getModule()->getSourceFileName();
  const bool is_exact = location != nullptr && location->getLine() != 0;
  const llvm::DIFile& file = *(is_exact ? location->getFile() : function->getFile());
  // Clang splits an absolute path where it parts from the working directory.
  std::filesystem::path path = file.getFilename().str();
  if (file.getDirectory() != function->getUnit()->getDirectory())
    path = file.getDirectory().str() / path;
  if (!is_exact) return path.string() + ':' + std::to_string(function->getLine());
  return path.string() + ':' + std::to_string(location->getLine()) + ':' +
         std::to_string(location->getColumn());
}

}  // namespace pudica::peapods
