// The certificates that a caller can see at one moment, and the chains that they make.
#pragma once

#include <string>
#include <vector>

#include "pkcs11/token/catalog.h"

namespace pudica::pkcs11 {

using Chain = std::vector<std::string>;

struct Chains {
  // The first key that the certificate is for, or null.
  [[nodiscard]] std::shared_ptr<const Key> key_for(std::string_view der) const;
  [[nodiscard]] Catalog::Keys keys_with_issuer(const std::string& der) const;
  [[nodiscard]] bool is_stored(const std::string& der) const;
  // Stored, and tied to the key.
  [[nodiscard]] bool is_stored_for(const KeyRecord& key, const std::string& der) const;

  // A stored certificate that is for the key, is tied to it and is named as its own, or null.
  [[nodiscard]] const CertificateRecord* waiting_for(const KeyRecord& key) const;

  // `chain`, continued towards its root with any certificates tied to the key but `unwanted`.
  [[nodiscard]] Chain continued(const KeyRecord& key, Chain chain,
                                std::string_view unwanted = {}) const;
  // The key's chain for a new certificate. It keeps the issuers of the old one if they fit.
  [[nodiscard]] Chain renewed(const KeyRecord& key, const std::string& leaf) const;

  CertificateTies& ties;
  Catalog::Keys keys;
  std::vector<CertificateRecord> stored;
};

}  // namespace pudica::pkcs11
