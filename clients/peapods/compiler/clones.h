// Gives each function two clones for pods. Ordinary code then runs as it would without pudica-cc,
// and a pod pays for splits only where they are made.
#pragma once

#include <llvm/IR/Module.h>

namespace pudica::peapods {

// A clone calls only clones. Those of other files it finds by the address of the original, so the
// linker's rules for names, versions and visibility hold for clones as they are.
void make_clones(llvm::Module& module);

}  // namespace pudica::peapods
