// Declares the runtime's symbols, which runtime/abi.h describes, in a module.
#pragma once

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace pudica::peapods {

// Only clones use a weak symbol. So a library with no pod and no secret needs no runtime, and any
// compiler can link it.
enum class Need { kAlways, kInPods };

inline llvm::CallInst* call_runtime(llvm::IRBuilder<>& builder, Need need, llvm::StringRef name,
                                    llvm::Type* result, llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::Module& module = *builder.GetInsertBlock()->getModule();
  llvm::Function* function = module.getFunction(name);
  if (function == nullptr) {
    const auto types =
        llvm::map_to_vector(arguments, [](llvm::Value* each) { return each->getType(); });
    const auto linkage = need == Need::kAlways ? llvm::GlobalValue::ExternalLinkage
                                               : llvm::GlobalValue::ExternalWeakLinkage;
    function = llvm::Function::Create(llvm::FunctionType::get(result, types, false), linkage, name,
                                      module);
    function->setDoesNotThrow();
    // The dynamic linker would save every register on the stack, the key's too.
    function->addFnAttr(llvm::Attribute::NonLazyBind);
  }
  return builder.CreateCall(function, arguments);
}

// Makes a link fail, with the way out in the symbol's name, unless module/module.c is part of it.
void require_our_linker(llvm::Module& module);

}  // namespace pudica::peapods
