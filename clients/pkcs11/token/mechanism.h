// The mechanisms that the token offers.
#pragma once

#include <openssl/types.h>

#include <span>

#include "pkcs11/rpc/service.h"
#include "pkcs11/token/cryptoki.h"

namespace pudica::pkcs11 {

enum class Scheme : uint8_t { kPkcs1, kPss, kOaep, kRawRsa, kEcdsa, kDigest, kNewRsa, kNewEc };

struct Mechanism {
  CK_MECHANISM_TYPE type;
  Scheme scheme;
  Hash hash = Hash::kNone;  // What the module hashes the input with.

  [[nodiscard]] CK_MECHANISM_INFO info() const;
  [[nodiscard]] CK_KEY_TYPE key_type() const {
    return scheme == Scheme::kEcdsa || scheme == Scheme::kNewEc ? CKK_EC : CKK_RSA;
  }
};

std::span<const Mechanism> all_mechanisms();

// Fails unless the mechanism can do one of `functions`, such as CKF_SIGN.
Result<const Mechanism*> find_mechanism(CK_MECHANISM_TYPE type, CK_FLAGS functions);

// Whether the daemon lets the private key be used for one of `functions` with this mechanism.
bool allows(const KeyRecord& key, const Mechanism& mechanism, CK_FLAGS functions);

Result<PaddingParameters> parse_parameters(const Mechanism& mechanism, const CK_MECHANISM& given);

// Null for Hash::kNone.
const EVP_MD* digest_of(Hash hash);
size_t size_of(Hash hash);

}  // namespace pudica::pkcs11
