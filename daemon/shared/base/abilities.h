// What a kernel module that was loaded before an upgrade cannot do, in words.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "module/uapi.h"
#include "shared/base/result.h"

namespace pudica {

inline constexpr std::string_view kLoadNewModule =
    "to load the new one, stop pudicad, run `rmmod pudica && modprobe pudica`, start pudicad and "
    "run `pudica unseal`";

// `abilities` are the module's pudica_ability bits. Empty if it lacks none.
std::string missing_abilities(uint32_t abilities);

// Fails with MODULE_OUTDATED if `wanted` is not among them.
Result<> require_ability(uint32_t abilities, pudica_ability wanted);

}  // namespace pudica
