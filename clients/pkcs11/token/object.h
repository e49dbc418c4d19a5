// How a key of the daemon's looks as PKCS#11 objects.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "pkcs11/token/key.h"
#include "pkcs11/token/template.h"
#include "shared/base/text.h"

namespace pudica::pkcs11 {

// kCertificate is the key's own, and kIssuer any other in its chain.
enum class Kind : uint8_t { kPrivateKey, kPublicKey, kCertificate, kIssuer };

struct Object {
  Kind kind = Kind::kPrivateKey;
  std::shared_ptr<const Key> key;
  std::string certificate;

  [[nodiscard]] std::optional<std::string> attribute(CK_ATTRIBUTE_TYPE type) const;
  [[nodiscard]] bool matches(const Template& wanted) const;

  // C_GetAttributeValue: it fills in all that it can, even if it fails.
  [[nodiscard]] Result<> read(std::span<CK_ATTRIBUTE> attributes) const;
};

}  // namespace pudica::pkcs11
