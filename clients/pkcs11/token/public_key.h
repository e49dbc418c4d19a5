// Public keys and certificates, taken apart as PKCS#11's attributes need them. OpenSSL's decoders
// take most of a millisecond for a key, which is too long when a program lists thousands.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "pkcs11/token/cryptoki.h"

namespace pudica::pkcs11 {

struct Curve {
  std::string_view key_type;  // As the daemon names it.
  const char* openssl_name;
  std::string_view parameters;  // CKA_EC_PARAMS: its object identifier in DER.
  size_t size;
};

// Null unless it is P-256 or P-384.
const Curve* find_curve(std::string_view parameters);

struct PublicKey {
  const Curve* curve = nullptr;  // Null for RSA.
  std::string point;             // As in SEC 1.
  std::string modulus;           // Big-endian without leading zeros, like the exponent.
  std::string exponent;

  [[nodiscard]] CK_KEY_TYPE type() const { return curve != nullptr ? CKK_EC : CKK_RSA; }
  [[nodiscard]] size_t signature_size() const {
    return curve != nullptr ? 2 * curve->size : modulus.size();
  }
  [[nodiscard]] size_t modulus_bits() const;
};

std::optional<PublicKey> parse_public_key(std::string_view subject_public_key_info);

// Each is a whole DER element within the certificate.
struct CertificateFields {
  std::string_view serial_number;
  std::string_view issuer;
  std::string_view subject;
  std::string_view public_key;
};

std::optional<CertificateFields> parse_certificate(std::string_view der);

// "CN=Example CA,O=Example"
std::string name_as_text(std::string_view der);

std::string_view without_leading_zeros(std::string_view number);

}  // namespace pudica::pkcs11
