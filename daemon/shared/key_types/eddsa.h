// Ed25519 keys.
#pragma once

#include <string>
#include <string_view>

#include "shared/key_types/key_type.h"

namespace pudica {

extern const Algorithm kEddsa;

inline constexpr size_t kLongestEddsaContext = 255;

// The engine's input. With `prehashed`, the message is a SHA-512 digest.
std::string eddsa_input(std::string_view message, bool prehashed = false,
                        std::string_view context = {});

}  // namespace pudica
