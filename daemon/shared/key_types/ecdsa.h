// ECDSA, on whichever curve a key type names.
#pragma once

#include "shared/key_types/key_type.h"

namespace pudica {

extern const Algorithm kEcdsa;

// The engine's input: the number that a digest's leftmost bits make, as many as the curve has.
std::string ecdsa_input(const PublicKey& key, std::string_view digest);

}  // namespace pudica
