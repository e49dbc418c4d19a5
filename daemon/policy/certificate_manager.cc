#include "policy/certificate_manager.h"

#include "keys/checks.h"
#include "policy/audited.h"
#include "policy/lookup.h"
#include "policy/naming.h"
#include "shared/base/text.h"

namespace pudica::policy {

using keys::CertificateRef;
using keys::StoredCertificate;

namespace {

// A grant with a prefix gives any number of owners, so it has a bound of its own.
std::optional<std::string> bounded_prefix(const Caller& caller, std::string_view owner) {
  if (caller.is_owner()) return std::nullopt;
  for (const Pattern& range : caller.ranges(kManage)) {
    if (range.open && range.matches(owner)) return range.stem;
  }
  return std::nullopt;
}

}  // namespace

Result<CertificatePage> CertificateManager::list(Attempt& attempt, const std::string& token) {
  // Together they keep a reply below the 4 MiB that gRPC's clients accept.
  constexpr size_t kAtOnce = 25;
  constexpr size_t kPageBytes = size_t{1} << 20;
  constexpr size_t kPageSize = 200;

  const CertificateRef last = CertificateRef::of_row(token);
  if (!token.empty() && !(keys::check_id(last.owner).ok() && keys::check_id(last.id).ok())) {
    return bad_page_token();
  }
  PUDICA_TRY(quotas_.charge_read(attempt));
  CertificatePage page;
  std::string after = token;
  size_t bytes = 0;
  for (const Pattern& range : attempt.caller->ranges(kUse | kRead)) {
    const std::string prefix = range.open ? range.stem : CertificateRef{range.stem}.row_name();
    for (bool more = true; more;) {
      std::vector<StoredCertificate> found = PUDICA_TRY(certificates_.list(prefix, after, kAtOnce));
      more = found.size() == kAtOnce;
      for (StoredCertificate& certificate : found) {
        if (page.certificates.size() == kPageSize || bytes > kPageBytes) {
          page.next_token = after;
          return page;
        }
        after = certificate.ref.row_name();
        bytes += certificate.der.size();
        page.certificates.push_back(std::move(certificate));
      }
    }
  }
  return page;
}

Result<> CertificateManager::admit(Attempt& attempt, const CertificateRef& ref) {
  PUDICA_TRY(authorize_id(attempt, kManage, ref.owner));
  return audit_.admit_management(attempt.caller->name());
}

Result<StoredCertificate> CertificateManager::create(Attempt& attempt,
                                                     StoredCertificate certificate) {
  const Caller& caller = *attempt.caller;
  if (certificate.ref.owner.empty()) {
    certificate.ref.owner = PUDICA_TRY(certificate_owner(caller, certificate.pkcs11_label));
  }
  PUDICA_TRY(admit(attempt, certificate.ref));
  PUDICA_TRY(quotas_.charge_creation(attempt));
  certificate.create_time = unix_seconds();
  certificate.label_yields =
      PUDICA_TRY(catalog_.label_yields(certificate.pkcs11_label, managed_by(caller)));
  return audited(attempt, certificate.ref,
                 certificates_.add(certificate, bounded_prefix(caller, certificate.ref.owner)));
}

Result<StoredCertificate> CertificateManager::update(Attempt& attempt, const CertificateRef& ref,
                                                     keys::CertificateEdit edit) {
  PUDICA_TRY(admit(attempt, ref));
  PUDICA_TRY(quotas_.charge_change(attempt));
  if (edit.pkcs11_label) {
    edit.label_yields =
        PUDICA_TRY(catalog_.label_yields(*edit.pkcs11_label, managed_by(*attempt.caller)));
  }
  return audited(attempt, ref, certificates_.update(ref, edit));
}

Result<StoredCertificate> CertificateManager::remove(Attempt& attempt, const CertificateRef& ref) {
  PUDICA_TRY(admit(attempt, ref));
  PUDICA_TRY(quotas_.charge_change(attempt));
  return audited(attempt, ref, certificates_.remove(ref));
}

Result<StoredCertificate> CertificateManager::audited(const Attempt& attempt,
                                                      const CertificateRef& ref,
                                                      Result<StoredCertificate> changed) {
  std::string detail = cat("certificate=", ref.id);
  if (changed.ok() && !changed->damaged) {
    detail += cat(" sha256=", to_hex(sha256(changed->der)),
                  " pkcs11_label=", quote(changed->pkcs11_label),
                  " pkcs11_id=", to_hex(changed->pkcs11_id));
  }
  record_change(audit_, attempt, changed, detail);
  return changed;
}

}  // namespace pudica::policy
