// The pass plugin. Before the optimiser it checks the source and makes pods' entries. After it, it
// clones every function, so that a clone is as fast as the original and is compiled only once.

#include <llvm/Passes/PassBuilder.h>
#include <llvm/Plugins/PassPlugin.h>

#include "peapods/compiler/clones.h"
#include "peapods/compiler/entries.h"
#include "peapods/compiler/misuse.h"
#include "peapods/compiler/runtime.h"
#include "peapods/compiler/secrets.h"
#include "peapods/compiler/survey.h"
#include "peapods/facts/checks.h"

namespace pudica::peapods {
namespace {

// Their calls and shadow memory would be foreign to a pod.
bool is_sanitized(const llvm::Function& function) {
  using llvm::Attribute;
  return llvm::any_of(
      std::array{Attribute::SanitizeAddress, Attribute::SanitizeHWAddress,
                 Attribute::SanitizeMemory, Attribute::SanitizeThread, Attribute::SafeStack},
      [&](Attribute::AttrKind kind) { return function.hasFnAttribute(kind); });
}

bool can_compile(const llvm::Module& module) {
  const llvm::Triple& target = module.getTargetTriple();
  if (target.getArch() != llvm::Triple::x86_64 || target.isX32() || !target.isOSLinux()) {
    module.getContext().emitError("pudica-cc compiles only for x86-64 Linux");
  } else if (llvm::any_of(module, is_sanitized)) {
    module.getContext().emitError(
        "pods cannot be sanitized; build with clang and -DPUDICA_POD_UNPROTECTED for that");
  } else {
    return true;
  }
  return false;
}

void prepare_pods(llvm::Module& module) {
  if (!can_compile(module)) return;
  Report report;
  const Marks marks = take_marks(module, report);
  check_initial_values(marks, report);
  report_misuses(module, marks, report);
  const Facts facts = survey(module, marks);
  check_what_pods_reach(
      facts, [](const Fact& call) { return in_c_library(call.object); }, report);

  embed(facts, module);
  if (!marks.pods.empty() || !marks.secrets.empty() || !marks.locals.empty())
    require_our_linker(module);
  place_secrets(module, marks);
  make_entries(marks, report);
  if (report.failed())
    module.getContext().emitError("pudica-cc refuses " + module.getSourceFileName());
}

// pudica-cc drops -flto, but does not look into a response file.
void refuse_lto(llvm::Module& module) {
  module.getContext().emitError("pods cannot be built with -flto");
}

// IR that pudica-cc has written may come back as input, so each pass leaves its name there.
class Once : public llvm::PassInfoMixin<Once> {
 public:
  Once(llvm::StringRef name, void (*work)(llvm::Module&)) : name_(name), work_(work) {}

  llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& /*analyses*/) {
    if (module.getNamedMetadata(name_) != nullptr) return llvm::PreservedAnalyses::all();
    module.getOrInsertNamedMetadata(name_);
    work_(module);
    return llvm::PreservedAnalyses::none();
  }

  static bool isRequired() { return true; }

 private:
  llvm::StringRef name_;
  void (*work_)(llvm::Module&);
};

void register_passes(llvm::PassBuilder& builder) {
  builder.registerPipelineStartEPCallback([](llvm::ModulePassManager& passes, auto...) {
    passes.addPass(Once("pudica.prepared", prepare_pods));
  });
  builder.registerOptimizerLastEPCallback(
      [](llvm::ModulePassManager& passes, llvm::OptimizationLevel, llvm::ThinOrFullLTOPhase phase) {
        passes.addPass(Once("pudica.cloned",
                            phase == llvm::ThinOrFullLTOPhase::None ? make_clones : refuse_lto));
      });
}

}  // namespace
}  // namespace pudica::peapods

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "peapods", PUDICA_VERSION, pudica::peapods::register_passes};
}
