// Gathers a file's facts, before the optimiser blurs its functions and lines.
#pragma once

#include "peapods/compiler/marks.h"
#include "peapods/facts/facts.h"

namespace pudica::peapods {

Facts survey(llvm::Module& module, const Marks& marks);

// In a section that is not loaded.
void embed(const Facts& facts, llvm::Module& module);

}  // namespace pudica::peapods
