// What there is to know about a type of key. table.h finds the types; each algorithm has a file.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/engine.h"
#include "shared/base/openssl.h"
#include "shared/key_types/digest.h"
#include "shared/secrets/secret.h"

namespace pudica {

struct KeyType;

// The public half of a sealed record.
struct PublicKey {
  [[nodiscard]] size_t bytes() const { return (bits + 7) / 8; }

  const KeyType* type = nullptr;
  std::string type_name;  // The type's, but "rsa-2560" for an imported key of that size.
  size_t bits = 0;        // of the modulus, or of the curve
  std::string modulus;    // RSA's, big-endian and without leading zeros
  std::string exponent;   // likewise
  std::string der;        // SubjectPublicKeyInfo
};

// A record before it is sealed. Both parts have the sizes that the shape gives them.
struct PlainRecord {
  pudica_shape shape = PUDICA_SHAPE_MASTER_KEY;
  std::string public_part;
  Secret private_part;
};

// How a request becomes the engine's input. Each has a file in daemon/keys/schemes.
enum class Scheme : uint8_t { kRsa, kEcdsa, kEddsa };

// What the types of one family share.
struct Algorithm {
  std::string_view name;                       // for people
  std::span<const char* const> openssl_names;  // of the keys that it imports
  std::string_view oid;                        // in DER, as in a SubjectPublicKeyInfo
  Scheme scheme;
  pudica_operation operation;
  bool decrypts;         // Whether its keys can be allowed to decrypt, and the raw operation.
  bool searches_primes;  // Making a key then takes many jobs, and up to minutes.
  size_t least_bits = 0;
  size_t least_weak_bits = 0;  // with allow_weak_keys

  // nullopt if a record's public part is no key.
  std::optional<PublicKey> (*public_key)(const KeyType& type, std::string_view public_part);
  // Checks the key, and lays it out for the one of `types`, which are this algorithm's, that fits.
  Result<PlainRecord> (*to_record)(const EVP_PKEY* key, std::span<const KeyType* const> types,
                                   OSSL_LIB_CTX* library, BN_CTX* scratch);
  // In this process's memory. Null on failure.
  Pkey (*generate)(const KeyType& type);
  // Whether the engine's `output` is right for its `input`.
  bool (*verifies)(const PublicKey& key, std::string_view input, std::string_view output);
};

struct KeyType {
  std::string_view name;  // in the API
  const Algorithm& algorithm;
  pudica_shape shape;
  size_t bits;  // of a new key
  std::string_view
      parameters;  // The DER after the algorithm's OID: a curve's OID, NULL or nothing.
  const char* curve = nullptr;            // as OpenSSL and people call it
  Hash certificate_hash = Hash::kSha256;  // kNone for a type that signs the message itself
  uint32_t needs = 0;              // The pudica_ability of a kernel module that knows the type.
  std::chrono::microseconds cost;  // The queue's first guess at an operation; it then measures.
};

}  // namespace pudica
