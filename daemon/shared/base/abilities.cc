#include "shared/base/abilities.h"

#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "shared/base/text.h"

namespace pudica {
namespace {

constexpr auto kAbilityNames = std::to_array<std::pair<uint32_t, std::string_view>>(
    {{PUDICA_GENERATES_RSA, "RSA key generation"},
     {PUDICA_CHECKS_ECDSA, "the fault check of ECDSA signatures"},
     {PUDICA_OPENS_BOUND_ENVELOPES, "the import of bound envelopes"},
     {PUDICA_GUARDS_HOST, "the defences against SEV-ES, PEBS and the NMI watchdog"},
     {PUDICA_KNOWS_MORE_CURVES, "P-521, secp256k1 and Ed25519 keys"},
     {PUDICA_HAS_AVX2_ENGINE, "the AVX2 register engine"},
     {PUDICA_RECHECKS_RSA, "the last fault check of RSA results"}});
static_assert(std::ssize(kAbilityNames) == std::popcount(uint32_t{PUDICA_ABILITIES}));

}  // namespace

std::string missing_abilities(uint32_t abilities) {
  std::vector<std::string> names;
  for (const auto& [ability, name] : kAbilityNames) {
    if ((abilities & ability) == 0) names.emplace_back(name);
  }
  if (names.empty()) return "";
  return cat("the loaded pudica module is an older one, which lacks ", join(names, ", "));
}

Result<> require_ability(uint32_t abilities, pudica_ability wanted) {
  if ((abilities & wanted) != 0) return {};
  return Error{Category::kFailedPrecondition, "MODULE_OUTDATED",
               cat(missing_abilities(~uint32_t{wanted}), "; ", kLoadNewModule)};
}

}  // namespace pudica
