// Once a store has a split slot, its header changes only with the consent of a split slot's
// holders. The master key cannot show that, since every slot yields it. So the split secret also
// yields an Ed25519 key, which signs the next header.
#pragma once

#include <string>
#include <string_view>

#include "shared/base/result.h"

namespace pudica::unseal {

Result<std::string> consent_public_key(std::string_view private_key);

Result<std::string> sign_consent(std::string_view private_key, std::string_view next_header);

[[nodiscard]] bool is_consent(std::string_view public_key, std::string_view next_header,
                              std::string_view signature);

// For a change that lacks it.
Error shares_needed();

}  // namespace pudica::unseal
