#include "signer/backend.h"

#include <cpuid.h>

#include "shared/base/file.h"
#include "shared/base/text.h"
#include "signer/kernel_helper.h"
#include "signer/user_helper.h"

namespace pudica {
namespace {

std::string read_or_empty(const std::string& path) {
  auto text = read_file(path, 65536);
  return text.ok() ? *std::move(text) : "";
}

TsxFacts tsx_facts(uint32_t features) {
  uint32_t vendor = 0;
  __get_cpuid_max(0, &vendor);
  return {.has_rtm = (features & PUDICA_CPU_RTM) != 0,
          .taa = read_or_empty("/sys/devices/system/cpu/vulnerabilities/tsx_async_abort"),
          .intel = vendor == signature_INTEL_ebx,
          .virtualized = (features & PUDICA_CPU_HYPERVISOR) != 0,
          .command_line = read_or_empty("/proc/cmdline")};
}

Error unmet(std::string_view requirement, std::string_view why) {
  return {Category::kFailedPrecondition, "REQUIREMENT_NOT_MET",
          cat(requirement, " is required, but ", why, "; to run with less, change `require`")};
}

std::string explain_portable_engine(const HelperOptions& options, uint32_t features) {
  if (pudica_best_engine(features) == PUDICA_ENGINE_PORTABLE) return "this CPU lacks AVX2 or ADX";
  if (options.engine == PUDICA_ENGINE_PORTABLE) return "the portable engine was chosen";
  return require_ability(0, PUDICA_HAS_AVX2_ENGINE).error().message;
}

Result<> check(const Protection& protection, const Requirements& required,
               const HelperOptions& options, uint32_t features) {
  if (required.debug_registers && protection.master_key != MasterKeyHome::kDebugRegisters) {
    return unmet("debug-registers",
                 "the user backend is in use: load the pudica module and use backend \"auto\"");
  }
  if (required.registers_only && !protection.registers_only) {
    return unmet("registers-only", explain_portable_engine(options, features));
  }
  if (required.transactional && !protection.transactional) {
    return unmet("transactional", options.transactions
                                      ? explain_missing_transactions(tsx_facts(features))
                                      : "transactions are set to off");
  }
  return {};
}

Result<std::unique_ptr<Helper>> open_helper(Backend backend, const HelperOptions& options,
                                            uint32_t features) {
  if (backend == Backend::kKernel || (backend == Backend::kAuto && kernel_module_loaded())) {
    return open_kernel_helper(options);
  }
  return open_user_helper(options, features);
}

}  // namespace

Result<std::unique_ptr<Helper>> open_backend(Backend backend, const HelperOptions& options,
                                             const Requirements& required) {
  const uint32_t features = pudica_cpu_features();
  std::unique_ptr<Helper> helper = PUDICA_TRY(open_helper(backend, options, features));
  const HelperState state = PUDICA_TRY(helper->state());
  PUDICA_TRY(check(state.protection, required, options, features));
  return helper;
}

std::string explain_missing_transactions(const TsxFacts& facts) {
  if (facts.has_rtm) return "this CPU's RTM commits no transaction, and tsx=on would not help";
  if (!facts.intel) return "this CPU has no RTM (only Intel's do), so tsx=on would not help";
  if (facts.taa.empty()) {
    return "RTM is off or absent, and the kernel does not say whether this CPU has the TAA flaw, "
           "so do not boot with tsx=on";
  }
  if (!facts.taa.starts_with("Not affected")) {
    return "RTM is off on a CPU with the TAA flaw; do not boot with tsx=on, which would let other "
           "programs sample registers";
  }
  if (facts.command_line.find("tsx=on") != std::string::npos) {
    return "this CPU offers no RTM although the kernel runs with tsx=on, so that does not help";
  }
  // Under a hypervisor that hides TSX, the kernel calls even a flawed CPU "Not affected".
  if (facts.virtualized) {
    return "this virtual machine shows no RTM; tsx=on in the guest helps only if the host has it "
           "on, which is safe only if the host's CPU is free of the TAA flaw";
  }
  return "RTM is off or absent; this CPU is free of the TAA flaw, so on a Xeon that has TSX, "
         "booting with tsx=on would help";
}

}  // namespace pudica
