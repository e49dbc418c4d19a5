// How the daemon's keys and certificates look as PKCS#11 objects.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "pkcs11/token/key.h"
#include "pkcs11/token/template.h"
#include "shared/base/text.h"

namespace pudica::pkcs11 {

enum class Kind : uint8_t {
  kPrivateKey,
  kPublicKey,
  kLeaf,         // the first certificate of a key's chain
  kIssuer,       // any other in a chain, unless a kCertificate has the same bytes
  kCertificate,  // one that is stored apart from keys, or is a session's
};

struct Object {
  // `kind` is one of the first three. kLeaf needs a chain.
  static Object of_key(Kind kind, std::shared_ptr<const Key> key);
  static Object of_issuer(std::string der);
  static Object of_certificate(CertificateRecord record);

  // A copy that belongs to a session.
  [[nodiscard]] Object for_session(const OptionalNames& names) const;
  // For a certificate: what the daemon would store. That is the same object, by its unique ID.
  [[nodiscard]] CertificateRecord as_record() const;

  [[nodiscard]] bool is_certificate() const { return kind >= Kind::kLeaf; }
  [[nodiscard]] std::optional<std::string> attribute(CK_ATTRIBUTE_TYPE type) const;
  // Whether `value` is the attribute's, in any spelling.
  [[nodiscard]] bool has(CK_ATTRIBUTE_TYPE type, std::string_view value) const;
  [[nodiscard]] bool matches(const Template& wanted) const;

  // C_GetAttributeValue: it fills in all that it can, even if it fails.
  [[nodiscard]] Result<> read(std::span<CK_ATTRIBUTE> attributes) const;

  Kind kind = Kind::kPrivateKey;
  bool on_token = true;
  std::string unique_id;
  std::string label;
  std::string id;
  bool label_yields = false;
  std::shared_ptr<const Key> key;  // Null for the last two kinds.
  // For a certificate: its bytes, and the daemon's name for it.
  std::string der;
  std::string owner;
  std::string stored_id;
};

}  // namespace pudica::pkcs11
