// Certificates that are objects of their own. proto/pudica/v1/certificates.proto explains the
// fields.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/store.h"

namespace pudica::keys {

struct CertificateRef {
  // The name of its row. Those of one owner begin with row_name() for an empty ID.
  [[nodiscard]] std::string row_name() const { return owner + '!' + id; }
  static CertificateRef of_row(std::string_view name);

  std::string owner;
  std::string id;
};

struct StoredCertificate {
  CertificateRef ref;
  std::string der;
  std::string pkcs11_label;
  std::string pkcs11_id;
  int64_t create_time = 0;
  bool label_yields = false;
  bool damaged = false;
};

// What is absent stays as it is. `label_yields` goes with the label.
struct CertificateEdit {
  std::optional<std::string> pkcs11_label;
  std::optional<std::string> pkcs11_id;
  bool label_yields = false;
};

// Safe to call from any thread but a signing worker. Each change is one commit.
class CertificateStore {
 public:
  static constexpr size_t kMostForOwner = 256;
  static constexpr size_t kMostForPrefix = 1024;
  static constexpr size_t kMostInAll = 16384;  // for the empty prefix

  explicit CertificateStore(store::Store& store) : store_(store) {}

  // If the same certificate is there under that name, it returns that one. All the owners that
  // begin with `shared_prefix` have one bound together, beside their own.
  Result<StoredCertificate> add(const StoredCertificate& certificate,
                                const std::optional<std::string>& shared_prefix);
  Result<StoredCertificate> update(const CertificateRef& ref, const CertificateEdit& edit);
  // It takes a damaged one too.
  Result<StoredCertificate> remove(const CertificateRef& ref);

  // Up to `limit`, of the rows whose names start with `prefix` and follow `after`.
  Result<std::vector<StoredCertificate>> list(std::string_view prefix, std::string_view after,
                                              size_t limit);

 private:
  // Runs `work` on the certificate's row, again if another node's commit spoils its own.
  template <typename Work>
  Result<StoredCertificate> with_row(const CertificateRef& ref, const Work& work);
  Result<bool> has_at_least(size_t count, std::string_view row_prefix);
  Result<> check_room(const std::string& owner, const std::optional<std::string>& shared_prefix);
  Result<StoredCertificate> write(const StoredCertificate& certificate, store::Version expected);

  store::Store& store_;
  std::mutex mutex_;  // One change at a time keeps the bounds.
};

}  // namespace pudica::keys
