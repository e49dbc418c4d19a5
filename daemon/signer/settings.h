// What both backends tell the engine, and what they may then claim.
#pragma once

#include "signer/helper.h"

namespace pudica {

// Fails if `features`, which are pudica_cpu_feature bits, do not allow the engine that is named.
Result<pudica_settings> settings_for(const HelperOptions& options, uint32_t features);

HelperTraits traits_of(MasterKeyHome home, const pudica_settings& settings);
Protection protection_of(MasterKeyHome home, const pudica_settings& settings);

}  // namespace pudica
