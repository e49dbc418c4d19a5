// Moves secret variables into secret memory.
#pragma once

#include "peapods/compiler/marks.h"

namespace pudica::peapods {

// A secret starts out zero. Refuses any other initial value, and drops the code that stores zeros.
void check_initial_values(const Marks& marks, Report& report);

// Globals go to a section that the runtime seals, and ordinary code's locals to the secret heap.
void place_secrets(llvm::Module& module, const Marks& marks);

}  // namespace pudica::peapods
