// The one door by which a private key enters a store.
#pragma once

#include <openssl/types.h>

#include <string>
#include <string_view>

#include "shared/base/result.h"

namespace pudica {

// Checks `key` as to_record does, and encrypts it for the import key (a DER SubjectPublicKeyInfo).
// It uses no OpenSSL context but `library`, which may be null, and keeps no state.
Result<std::string> write_envelope(const EVP_PKEY* key, std::string_view import_public_key,
                                   OSSL_LIB_CTX* library);

}  // namespace pudica
