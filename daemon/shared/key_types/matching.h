// Whether a certificate or a public key belongs to a key.
#pragma once

#include <string_view>

#include "shared/base/openssl.h"

namespace pudica {

// Whether both have the same public half. Unlike EVP_PKEY_eq, it takes an RSA-PSS key for the RSA
// key with the same numbers, which is what the store makes of it. False for null.
bool same_public_key(const EVP_PKEY* one, const EVP_PKEY* other);

bool certifies(const X509* certificate, const EVP_PKEY* key);

// Null unless `key_info` is a SubjectPublicKeyInfo in DER.
Pkey parse_public_key(std::string_view key_info);

}  // namespace pudica
