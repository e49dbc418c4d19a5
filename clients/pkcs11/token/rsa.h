// RSA keys, and their mechanisms: PKCS#1 v1.5, PSS, OAEP and raw.
#pragma once

#include "pkcs11/token/key_algorithm.h"

namespace pudica::pkcs11 {

extern const KeyAlgorithm kRsaKeys;

}  // namespace pudica::pkcs11
