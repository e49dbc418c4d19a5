#include "keys/certificate_store.h"

#include "keys/checks.h"
#include "keys/key_row.h"
#include "pudica/v1/stored_key.pb.h"
#include "shared/base/text.h"
#include "store/replication/conflict_backoff.h"

namespace pudica::keys {
namespace {

using store::Kind;
using MaybeRow = std::optional<store::Row>;

StoredCertificate certificate_of_row(const store::Row& row) {
  v1::stored::Certificate stored;
  if (row.damaged || !stored.ParseFromString(row.contents.value)) {
    return {.ref = CertificateRef::of_row(row.name), .damaged = true};
  }
  return {.ref = CertificateRef::of_row(row.name),
          .der = stored.der(),
          .pkcs11_label = stored.pkcs11_label(),
          .pkcs11_id = stored.pkcs11_id(),
          .create_time = stored.create_time(),
          .label_yields = stored.label_yields()};
}

std::string in_words(const CertificateRef& ref) { return quote(cat(ref.owner, "/", ref.id)); }

Error no_such_certificate(const CertificateRef& ref) {
  return {Category::kNotFound, "CERTIFICATE_NOT_FOUND",
          cat("there is no certificate ", in_words(ref), "; `pudica certificate list` shows them")};
}

Error too_many_certificates(std::string_view owners, size_t most) {
  return {Category::kResourceExhausted, "TOO_MANY_CERTIFICATES",
          cat(quote(owners), " owns ", most,
              " certificates; make room with `pudica certificate delete`")};
}

}  // namespace

CertificateRef CertificateRef::of_row(std::string_view name) {
  const size_t mark = std::min(name.find('!'), name.size());
  return {std::string(name.substr(0, mark)),
          std::string(name.substr(std::min(mark + 1, name.size())))};
}

template <typename Work>
Result<StoredCertificate> CertificateStore::with_row(const CertificateRef& ref, const Work& work) {
  PUDICA_TRY(check_id(ref.id));
  const std::lock_guard lock(mutex_);
  for (store::ConflictBackoff backoff;;) {
    PUDICA_TRY(store_.catch_up());
    Result<StoredCertificate> result = work(store_.get(Kind::kCertificate, ref.row_name()));
    if (result.ok() || result.error().category != Category::kAborted) return result;
    PUDICA_TRY(backoff.wait());
  }
}

Result<StoredCertificate> CertificateStore::write(const StoredCertificate& certificate,
                                                  store::Version expected) {
  PUDICA_TRY(check_pkcs11_names({certificate.pkcs11_label, certificate.pkcs11_id}));
  v1::stored::Certificate stored;
  stored.set_der(certificate.der);
  stored.set_pkcs11_label(certificate.pkcs11_label);
  stored.set_pkcs11_id(certificate.pkcs11_id);
  stored.set_create_time(certificate.create_time);
  stored.set_label_yields(certificate.label_yields);
  const store::Change change{Kind::kCertificate, certificate.ref.row_name(), expected,
                             store::Contents{stored.SerializeAsString()}};
  PUDICA_TRY(store_.commit({&change, 1}));
  return certificate;
}

Result<bool> CertificateStore::has_at_least(size_t count, std::string_view row_prefix) {
  constexpr size_t kCountedAtOnce = 32;
  if (store_.count(Kind::kCertificate) < count) return false;
  if (row_prefix.empty()) return true;
  std::string after;
  for (size_t left = count; left > 0;) {
    const size_t wanted = std::min(left, kCountedAtOnce);
    const std::vector<store::Row> rows =
        PUDICA_TRY(rows_with_prefix(store_, Kind::kCertificate, row_prefix, after, wanted));
    if (rows.size() < wanted) return false;
    after = rows.back().name;
    left -= wanted;
  }
  return true;
}

Result<> CertificateStore::check_room(const std::string& owner,
                                      const std::optional<std::string>& shared_prefix) {
  if (PUDICA_TRY(has_at_least(kMostForOwner, CertificateRef{owner}.row_name()))) {
    return too_many_certificates(owner, kMostForOwner);
  }
  if (!shared_prefix) return {};
  const size_t most = shared_prefix->empty() ? kMostInAll : kMostForPrefix;
  if (!PUDICA_TRY(has_at_least(most, *shared_prefix))) return {};
  return too_many_certificates(*shared_prefix + "*", most);
}

Result<StoredCertificate> CertificateStore::add(const StoredCertificate& certificate,
                                                const std::optional<std::string>& shared_prefix) {
  PUDICA_TRY(check_certificate(certificate.der));
  return with_row(certificate.ref, [&](const Result<MaybeRow>& read) -> Result<StoredCertificate> {
    const MaybeRow row = PUDICA_TRY(read);
    if (!row) {
      PUDICA_TRY(check_room(certificate.ref.owner, shared_prefix));
      return write(certificate, {});
    }
    StoredCertificate earlier = certificate_of_row(*row);
    if (earlier.der == certificate.der && earlier.pkcs11_label == certificate.pkcs11_label &&
        earlier.pkcs11_id == certificate.pkcs11_id) {
      return earlier;
    }
    return Error{Category::kAlreadyExists, "CERTIFICATE_EXISTS",
                 cat("another certificate is ", in_words(earlier.ref), "; choose another ID")};
  });
}

Result<StoredCertificate> CertificateStore::update(const CertificateRef& ref,
                                                   const CertificateEdit& edit) {
  return with_row(ref, [&](const Result<MaybeRow>& read) -> Result<StoredCertificate> {
    const MaybeRow row = PUDICA_TRY(read);
    if (!row) return no_such_certificate(ref);
    StoredCertificate certificate = certificate_of_row(*row);
    if (edit.pkcs11_label) {
      certificate.pkcs11_label = *edit.pkcs11_label;
      certificate.label_yields = edit.label_yields;
    }
    certificate.pkcs11_id = edit.pkcs11_id.value_or(certificate.pkcs11_id);
    return write(certificate, row->version);
  });
}

Result<StoredCertificate> CertificateStore::remove(const CertificateRef& ref) {
  return with_row(ref, [&](const Result<MaybeRow>& read) -> Result<StoredCertificate> {
    const bool damaged = !read.ok() && read.error().category == Category::kDataLoss;
    const MaybeRow row =
        damaged ? store::Row{.name = ref.row_name(), .damaged = true} : PUDICA_TRY(read);
    if (!row) return no_such_certificate(ref);
    const store::Change change{Kind::kCertificate, row->name};
    PUDICA_TRY(store_.commit({&change, 1}, std::nullopt, store::Room::kReserve));
    return certificate_of_row(*row);
  });
}

Result<std::vector<StoredCertificate>> CertificateStore::list(std::string_view prefix,
                                                              std::string_view after,
                                                              size_t limit) {
  std::vector<StoredCertificate> certificates;
  for (const store::Row& row :
       PUDICA_TRY(rows_with_prefix(store_, Kind::kCertificate, prefix, after, limit))) {
    certificates.push_back(certificate_of_row(row));
  }
  return certificates;
}

}  // namespace pudica::keys
