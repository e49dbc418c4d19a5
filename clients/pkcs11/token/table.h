// The algorithms that the token offers, and their mechanisms. What has no row here is an error.
#pragma once

#include <vector>

#include "pkcs11/token/key_algorithm.h"

namespace pudica::pkcs11 {

// Null if the token does not offer the type.
const KeyAlgorithm* algorithm_of(const KeyType& type);

// By the template's CKA_KEY_TYPE.
Result<const KeyAlgorithm*> algorithm_in(const Template& attributes);

struct OfferedMechanism : Mechanism {
  [[nodiscard]] CK_MECHANISM_INFO info() const;

  const KeyAlgorithm* algorithm = nullptr;  // Null for a digest.
};

std::span<const OfferedMechanism> all_mechanisms();

// Fails unless the mechanism can do one of `functions`, such as CKF_SIGN.
Result<const OfferedMechanism*> find_mechanism(CK_MECHANISM_TYPE type, CK_FLAGS functions);

}  // namespace pudica::pkcs11
