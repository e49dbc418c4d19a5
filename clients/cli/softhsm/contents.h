// What a token's file means: the public facts of any object, and a private key's numbers.
#pragma once

#include <string>

#include "cli/softhsm/token_key.h"
#include "shared/base/openssl.h"

namespace pudica::cli::softhsm {

enum class ObjectClass : uint8_t { kPrivateKey, kCertificate, kPublicKey, kSecretKey, kData };

// It holds no secret.
struct Object {
  ObjectClass object_class = ObjectClass::kData;
  std::string label;
  std::string id;

  // Of a private key.
  bool signs = false;
  bool decrypts = false;
  bool asks_for_pin = false;  // at each use
  bool lists_mechanisms = false;

  bool trusted = false;
  std::string certificate;  // Empty unless it is X.509.
  std::string public_mark;  // Of a public key: see public_mark_of.
};

Result<Object> describe(const ObjectFile& file, const TokenKey& token_key);

// Whether its numbers fit together, and whether its size or curve is offered, is left to to_record.
Result<Pkey> private_key_in(const ObjectFile& file, const TokenKey& token_key);

// The end of the modulus or the point, by which a public key is paired with its private one.
std::string public_mark_of(const EVP_PKEY* key);

}  // namespace pudica::cli::softhsm
