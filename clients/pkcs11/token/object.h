// How a key of the daemon's looks as PKCS#11 objects.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "pkcs11/rpc/service.h"
#include "pkcs11/token/public_key.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::pkcs11 {

// A key as it was when the daemon last described it. With no uid, it is a session's public key.
class Key {
 public:
  Key(KeyRecord described, PublicKey parsed)
      : record(std::move(described)), public_key(std::move(parsed)) {}

  // Decoded at its first use. Null if OpenSSL refuses it.
  [[nodiscard]] EVP_PKEY* openssl_key() const;

  // Whether the private key can do one of `functions` with any mechanism.
  [[nodiscard]] bool can(CK_FLAGS functions) const;

  const KeyRecord record;
  const PublicKey public_key;

 private:
  mutable std::once_flag decoded_;
  mutable Pkey openssl_key_;
};

Result<std::shared_ptr<const Key>> make_key(KeyRecord record);

// kCertificate is the key's own, and kIssuer any other in its chain.
enum class Kind : uint8_t { kPrivateKey, kPublicKey, kCertificate, kIssuer };

// A caller's attributes. The values stay in the caller's memory, so no secret is copied.
using Template = std::map<CK_ATTRIBUTE_TYPE, std::string_view>;

struct Object {
  Kind kind = Kind::kPrivateKey;
  std::shared_ptr<const Key> key;
  std::string certificate;

  [[nodiscard]] std::optional<std::string> attribute(CK_ATTRIBUTE_TYPE type) const;
  [[nodiscard]] bool matches(const Template& wanted) const;

  // C_GetAttributeValue: it fills in all that it can, even if it fails.
  [[nodiscard]] Result<> read(std::span<CK_ATTRIBUTE> attributes) const;
};

std::string encode_number(CK_ULONG number);

Result<Template> parse_template(const CK_ATTRIBUTE* attributes, CK_ULONG count);
std::optional<std::string_view> bytes_in(const Template& attributes, CK_ATTRIBUTE_TYPE type);
Result<std::string_view> required_bytes(const Template& attributes, CK_ATTRIBUTE_TYPE type);
Result<CK_ULONG> required_number(const Template& attributes, CK_ATTRIBUTE_TYPE type);
Result<bool> flag_in(const Template& attributes, CK_ATTRIBUTE_TYPE type, bool fallback);

}  // namespace pudica::pkcs11
