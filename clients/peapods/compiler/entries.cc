#include "peapods/compiler/entries.h"

#include <utility>

#include "peapods/compiler/runtime.h"
#include "peapods/facts/facts.h"

namespace pudica::peapods {
namespace {

// The arguments, and then the result if there is one.
llvm::StructType* frame_of(const llvm::Function& pod) {
  llvm::SmallVector<llvm::Type*> fields(pod.getFunctionType()->params());
  if (!pod.getReturnType()->isVoidTy()) fields.push_back(pod.getReturnType());
  return llvm::StructType::get(pod.getContext(), fields);
}

llvm::Function* new_part(llvm::Function& pod, llvm::FunctionType* type, llvm::StringRef suffix) {
  llvm::Function* part = llvm::Function::Create(type, llvm::GlobalValue::InternalLinkage,
                                                pod.getName() + suffix, pod.getParent());
  part->addFnAttrs(llvm::AttrBuilder(pod.getContext(), pod.getAttributes().getFnAttrs()));
  return part;
}

llvm::Function* move_body(llvm::Function& pod) {
  llvm::Function* body = new_part(pod, pod.getFunctionType(), ".body");
  body->setAttributes(pod.getAttributes());
  body->setCallingConv(pod.getCallingConv());
  if (pod.hasPersonalityFn()) body->setPersonalityFn(pod.getPersonalityFn());
  body->splice(body->begin(), &pod);
  for (auto [from, to] : llvm::zip(pod.args(), body->args())) from.replaceAllUsesWith(&to);
  body->setSubprogram(pod.getSubprogram());
  pod.setSubprogram(nullptr);
  return body;
}

llvm::Function* make_entry(llvm::Function& pod, llvm::Function& body) {
  llvm::IRBuilder<> builder(pod.getContext());
  llvm::Function* entry = new_part(
      pod, llvm::FunctionType::get(builder.getVoidTy(), {builder.getPtrTy()}, false), ".entry");
  builder.SetInsertPoint(llvm::BasicBlock::Create(pod.getContext(), "", entry));
  llvm::StructType* frame = frame_of(pod);
  const auto field = [&](unsigned number) {
    return builder.CreateStructGEP(frame, entry->getArg(0), number);
  };

  llvm::SmallVector<llvm::Value*> arguments;
  for (const llvm::Argument& argument : pod.args()) {
    arguments.push_back(builder.CreateLoad(argument.getType(), field(argument.getArgNo())));
  }
  // Clang would build a returned structure in the caller's memory, where all could watch it grow.
  // The zeros keep what was on the stack out of its padding.
  llvm::Value* result = nullptr;
  uint64_t result_size = 0;
  if (pod.hasStructRetAttr()) {
    llvm::AllocaInst* draft = builder.CreateAlloca(pod.getParamStructRetType(0));
    draft->setAlignment(std::max(draft->getAlign(), pod.getParamAlign(0).valueOrOne()));
    result_size = pod.getDataLayout().getTypeAllocSize(draft->getAllocatedType());
    builder.CreateMemSet(draft, builder.getInt8(0), result_size, draft->getAlign());
    result = std::exchange(arguments[0], draft);
  }
  llvm::CallInst* call = builder.CreateCall(&body, arguments);
  call->setCallingConv(body.getCallingConv());
  call->setAttributes(body.getAttributes().removeFnAttributes(pod.getContext()));
  call->setIsNoInline();  // The entry has no source, so the body's lines would be lost in it.
  if (!call->getType()->isVoidTy()) builder.CreateStore(call, field(pod.arg_size()));
  if (result != nullptr) builder.CreateMemCpy(result, {}, arguments[0], {}, result_size);
  builder.CreateRetVoid();
  return entry;
}

void call_through_runtime(llvm::Function& pod, llvm::Function& entry) {
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(pod.getContext(), "", &pod));
  llvm::StructType* type = frame_of(pod);
  llvm::Value* frame = builder.CreateAlloca(type);
  for (llvm::Argument& argument : pod.args()) {
    builder.CreateStore(&argument, builder.CreateStructGEP(type, frame, argument.getArgNo()));
  }
  call_runtime(builder, Need::kAlways, "pudica_pod_call", builder.getVoidTy(),
               {&entry, frame, builder.getInt64(pod.getDataLayout().getTypeAllocSize(type)),
                builder.CreateGlobalString(pod.getName())});
  if (pod.getReturnType()->isVoidTy()) {
    builder.CreateRetVoid();
  } else {
    builder.CreateRet(builder.CreateLoad(pod.getReturnType(),
                                         builder.CreateStructGEP(type, frame, pod.arg_size())));
  }
}

}  // namespace

void make_entries(const Marks& marks, Report& report) {
  // First, while the callers are still where `inside` says.
  llvm::DenseMap<llvm::Function*, llvm::SmallVector<llvm::CallBase*>> calls_from_inside;
  for (const auto& [pod, place] : marks.pods) {
    for (llvm::User* user : pod->users()) {
      auto* call = llvm::dyn_cast<llvm::CallBase>(user);
      if (call != nullptr && call->getCalledFunction() == pod && pod->isDSOLocal() &&
          !pod->isInterposable() && marks.inside.contains(call->getFunction())) {
        calls_from_inside[pod].push_back(call);
      }
    }
  }
  for (const auto& [pod, place] : marks.pods) {
    if (pod->isDeclaration()) continue;
    if (pod->isVarArg() || pod->hasFnAttribute(llvm::Attribute::Naked)) {
      report.error(place, "pod " + quoted_name(pod->getName()) + " cannot be variadic or naked");
      continue;
    }
    pod->removeFnAttr(llvm::Attribute::Memory);
    llvm::Function* body = move_body(*pod);
    call_through_runtime(*pod, *make_entry(*pod, *body));
    for (llvm::CallBase* call : calls_from_inside[pod]) call->setCalledFunction(body);
  }
}

}  // namespace pudica::peapods
