// The one door by which a private key enters a store.
#pragma once

#include <openssl/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "shared/base/result.h"
#include "shared/envelope/terms.h"
#include "shared/key_types/key_type.h"

namespace pudica {

// Checks `key` as to_record does, and encrypts it for the import key (a DER SubjectPublicKeyInfo).
// Without terms, whoever has the envelope can import it under any ID. `library` may be null.
Result<std::string> write_envelope(const EVP_PKEY* key, std::string_view import_public_key,
                                   OSSL_LIB_CTX* library, const std::optional<Terms>& terms = {});
// The same, for a key that is laid out already.
Result<std::string> write_envelope(const PlainRecord& plain, std::string_view import_public_key,
                                   OSSL_LIB_CTX* library, const std::optional<Terms>& terms);

// The views are into the envelope. Nothing here is authentic until the engine has taken
// `for_engine`.
struct EnvelopeParts {
  std::string_view for_engine;
  std::optional<Terms> terms;
  std::string_view identifier;  // If there are terms, it tells this envelope from all others.
};

// Fails as BAD_ENVELOPE unless the terms are those that the record names.
Result<EnvelopeParts> split_envelope(std::string_view envelope);

}  // namespace pudica
