// Finds where ordinary code uses a secret.
#pragma once

#include <vector>

#include "peapods/compiler/marks.h"

namespace pudica::peapods {

// Ordinary code may do one thing with a secret variable: give its address to a pod, or to a
// function of <pudica/pod.h>. Returns the instructions that do anything else with this address.
std::vector<const llvm::Instruction*> misuses_of(const llvm::Value& address, const Marks& marks);

// Reports those of each secret, and the reads and writes that it can follow into the secret heap.
void report_misuses(const llvm::Module& module, const Marks& marks, Report& report);

}  // namespace pudica::peapods
