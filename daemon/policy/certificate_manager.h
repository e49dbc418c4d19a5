// Reading and changing certificate objects, as far as a caller's roles over their owners allow.
// Each change goes in the audit log.
#pragma once

#include <string>
#include <vector>

#include "keys/catalog.h"
#include "keys/certificate_store.h"
#include "policy/quotas.h"

namespace pudica::policy {

struct CertificatePage {
  std::vector<keys::StoredCertificate> certificates;
  std::string next_token;
};

// Safe to call from any thread that may wait for the store.
class CertificateManager {
 public:
  CertificateManager(store::Store& store, keys::Catalog& catalog, Quotas& quotas,
                     observe::AuditLog& audit)
      : certificates_(store), catalog_(catalog), quotas_(quotas), audit_(audit) {}

  Result<CertificatePage> list(Attempt& attempt, const std::string& token);

  Result<keys::StoredCertificate> create(Attempt& attempt, keys::StoredCertificate certificate);
  Result<keys::StoredCertificate> update(Attempt& attempt, const keys::CertificateRef& ref,
                                         keys::CertificateEdit edit);
  Result<keys::StoredCertificate> remove(Attempt& attempt, const keys::CertificateRef& ref);

 private:
  Result<> admit(Attempt& attempt, const keys::CertificateRef& ref);
  Result<keys::StoredCertificate> audited(const Attempt& attempt, const keys::CertificateRef& ref,
                                          Result<keys::StoredCertificate> changed);

  keys::CertificateStore certificates_;
  keys::Catalog& catalog_;
  Quotas& quotas_;
  observe::AuditLog& audit_;
};

}  // namespace pudica::policy
