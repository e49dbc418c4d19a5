// What no pod can do, whatever it calls.
#pragma once

#include <llvm/IR/Instruction.h>

#include <optional>
#include <string>

namespace pudica::peapods {

// Completes "pod NAME ...", as in "makes a system call".
std::optional<std::string> obstacle_in(const llvm::Instruction& instruction);

}  // namespace pudica::peapods
