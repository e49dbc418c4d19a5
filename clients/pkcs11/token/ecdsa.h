// EC keys, and ECDSA.
#pragma once

#include "pkcs11/token/key_algorithm.h"

namespace pudica::pkcs11 {

extern const KeyAlgorithm kEcdsaKeys;

}  // namespace pudica::pkcs11
