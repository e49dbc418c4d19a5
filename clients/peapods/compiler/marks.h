// What the source has marked with the macros of <pudica/pod.h>.
#pragma once

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <string>
#include <vector>

#include "peapods/facts/report.h"

namespace pudica::peapods {

inline constexpr llvm::StringRef kSecretMark = "pudica.secret";

struct SecretLocal {
  llvm::AllocaInst* variable;
  llvm::Instruction* declaration;
};

struct Marks {
  llvm::MapVector<llvm::Function*, std::string> pods;           // each with its place
  llvm::MapVector<llvm::GlobalVariable*, std::string> secrets;  // likewise
  std::vector<SecretLocal> locals;
  std::vector<std::string> allowed;
  // The pods, and the static functions that only they call.
  llvm::SetVector<const llvm::Function*> inside;
};

// Takes the marks of functions and globals out of the module, since they count as uses.
Marks take_marks(llvm::Module& module, Report& report);

// FILE:LINE:COLUMN, or as much of it as is known.
std::string place_of(const llvm::Instruction& instruction);

}  // namespace pudica::peapods
