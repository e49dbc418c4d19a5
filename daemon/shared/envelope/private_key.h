// From OpenSSL's private keys to the fields of a record.
#pragma once

#include <string_view>

#include "shared/base/openssl.h"
#include "shared/envelope/sealing.h"

namespace pudica {

inline constexpr int kMinRsaBits = 1024;
inline constexpr int kMinStrongRsaBits = 2048;  // Smaller keys need the daemon's allow_weak_keys.
inline constexpr int kMaxRsaBits = 4096;

// Refuses, as UNSUPPORTED_KEY or INCONSISTENT_KEY, whatever is not a sound key that the engine
// takes.
Result<PlainRecord> to_record(const EVP_PKEY* key, OSSL_LIB_CTX* library);

// `type` is "p256", "p384", "rsa-2048", "rsa-3072" or "rsa-4096".
Result<Pkey> generate_key(std::string_view type);

}  // namespace pudica
