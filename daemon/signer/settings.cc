#include "signer/settings.h"

namespace pudica {
namespace {

Result<uint32_t> choose_engine(uint32_t wanted, uint32_t features) {
  if ((features & PUDICA_CPU_AES) == 0) {
    return Error{Category::kFailedPrecondition, "UNSUPPORTED_CPU",
                 "this CPU lacks AES-NI, which Pudica needs; enable it in the firmware, or give "
                 "the virtual machine the host's CPU model"};
  }
  const uint32_t best = pudica_best_engine(features);
  if (wanted == kBestEngine || (wanted == kBestRegisterEngine && best != PUDICA_ENGINE_PORTABLE)) {
    return best;
  }
  if (pudica_engine_runs(wanted, features)) return wanted;
  return Error{
      Category::kFailedPrecondition, "UNSUPPORTED_CPU",
      wanted == PUDICA_ENGINE_AVX512
          ? "that engine needs AVX-512 IFMA and VAES, which this CPU lacks; use --engine auto"
          : "that engine needs AVX2 and ADX, which this CPU lacks; use --engine auto"};
}

}  // namespace

Result<pudica_settings> settings_for(const HelperOptions& options, uint32_t features) {
  const uint32_t engine = PUDICA_TRY(choose_engine(options.engine, features));
  const bool transactions = options.transactions && (features & PUDICA_CPU_RTM) != 0;
  return pudica_settings{.engine = engine,
                         .features = features,
                         .transactions = transactions ? 1U : 0U,
                         .step_us = options.step_us,
                         .abort_limit = options.abort_limit,
                         .fixed_steps = options.fixed_steps ? 1U : 0U};
}

HelperTraits traits_of(MasterKeyHome home, const pudica_settings& settings) {
  constexpr size_t kColumns = PUDICA_GROUP_MAX;
  return {.columns = settings.engine == PUDICA_ENGINE_AVX512 ? kColumns : 1,
          .suits_any_thread = home == MasterKeyHome::kUserRegisters && settings.transactions == 0};
}

Protection protection_of(MasterKeyHome home, const pudica_settings& settings) {
  return {.master_key = home,
          .registers_only = settings.engine != PUDICA_ENGINE_PORTABLE,
          .transactional = settings.transactions != 0,
          .virtualized = (settings.features & PUDICA_CPU_HYPERVISOR) != 0};
}

}  // namespace pudica
