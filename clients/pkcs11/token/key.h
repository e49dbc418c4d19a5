// A key of the daemon's, with its row of the table.
#pragma once

#include <memory>

#include "pkcs11/token/key_algorithm.h"

namespace pudica::pkcs11 {

// A key as it was when the daemon last described it. With no uid, it is a session's public key.
struct Key {
  Key(KeyRecord described, const KeyAlgorithm& row, ParsedKey parsed)
      : record(std::move(described)),
        algorithm(row),
        public_key(std::move(parsed)),
        openssl_key(record.public_key) {}

  // Whether the private key can do one of `functions` with any mechanism.
  [[nodiscard]] bool can(CK_FLAGS functions) const;

  const KeyRecord record;
  const KeyAlgorithm& algorithm;
  const ParsedKey public_key;
  const OpensslKey openssl_key;
};

// Fails as kUnknownKeyType if the key is well-formed but has no row, as one of a later release.
Result<std::shared_ptr<const Key>> make_key(KeyRecord record);
inline constexpr std::string_view kUnknownKeyType = "UNKNOWN_KEY_TYPE";

}  // namespace pudica::pkcs11
