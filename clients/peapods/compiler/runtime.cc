#include "peapods/compiler/runtime.h"

#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace pudica::peapods {

void require_our_linker(llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  llvm::GlobalVariable* symbol =
      module.getOrInsertGlobal("pods_must_be_linked_by_pudica_cc", llvm::Type::getInt8Ty(context));
  symbol->setVisibility(llvm::GlobalValue::HiddenVisibility);
  llvm::appendToUsed(module, new llvm::GlobalVariable(module, symbol->getType(), true,
                                                      llvm::GlobalValue::InternalLinkage, symbol,
                                                      "pudica.module"));
}

}  // namespace pudica::peapods
