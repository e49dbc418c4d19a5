// Has a clone tell the runtime how much stack and time it uses.
#pragma once

#include <llvm/IR/Function.h>

namespace pudica::peapods {

// The function's entry pauses if the stack is below the meter's floor, so the runtime knows how
// much of it to wipe. With `splits`, the entry and each turn of each loop also take their cost from
// the meter's fuel, and pause when it is gone: there one step ends and the next begins.
void add_metering(llvm::Function& clone, bool splits);

}  // namespace pudica::peapods
