// Ed25519 keys, and EdDSA.
#pragma once

#include "pkcs11/token/key_algorithm.h"

namespace pudica::pkcs11 {

extern const KeyAlgorithm kEddsaKeys;

}  // namespace pudica::pkcs11
