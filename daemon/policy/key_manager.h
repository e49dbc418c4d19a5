// Reading and changing keys, as far as a caller's roles allow. Each change goes in the audit log.
#pragma once

#include <string>
#include <vector>

#include "keys/factory.h"
#include "keys/lifecycle.h"
#include "keys/pkcs11_names.h"
#include "policy/approval_gate.h"
#include "policy/call_recorder.h"
#include "policy/certificate_manager.h"
#include "policy/quotas.h"

namespace pudica::policy {

struct Page {
  std::vector<keys::Key> keys;
  std::string next_token;
};

struct KeySuggestion {
  std::string id;
  bool may_decrypt = false;
};

// From the config.
struct KeyOptions {
  bool new_keys_only_sign = false;
  std::chrono::seconds session_idle_limit = std::chrono::hours(24);
};

// Safe to call from any thread that may wait for the store and the signer.
class KeyManager {
 public:
  KeyManager(store::Store& store, keys::Catalog& catalog, keys::Factory& factory, Quotas& quotas,
             ApprovalGate& approvals, observe::AuditLog& audit, const KeyOptions& options = {})
      : options_(options),
        certificates_(store, catalog, quotas, audit),
        catalog_(catalog),
        lifecycle_(store, catalog),
        factory_(factory),
        quotas_(quotas),
        approvals_(approvals),
        audit_(audit) {}

  CertificateManager& certificates() { return certificates_; }

  Result<keys::KeyPointer> get(Attempt& attempt, Roles roles, const keys::KeyRef& ref);
  // For a key from get().
  Result<QuotaUse> quota_use(const Attempt& attempt, const keys::Key& key) {
    return quotas_.use_of(*attempt.caller, key);
  }
  Result<std::vector<keys::KeyPointer>> find(Attempt& attempt, const std::string& pkcs11_id);
  Result<std::vector<keys::KeyPointer>> find_by_label(Attempt& attempt, const std::string& label);
  Result<Page> list(Attempt& attempt, const std::string& token, size_t size, bool session = false);
  Result<KeySuggestion> suggest(Attempt& attempt, std::string_view wish, bool for_session);

  [[nodiscard]] bool allows_weak_keys() const { return factory_.allows_weak_keys(); }

  Result<keys::Key> create(Attempt& attempt, const keys::NewKey& request,
                           std::string_view type_name, const Deadline& deadline);
  Result<keys::Key> import(Attempt& attempt, const keys::NewKey& asked, std::string_view envelope);
  Result<keys::Key> store_copy(Attempt& attempt, keys::NewKey request,
                               const keys::KeyRef& session_key);
  Result<keys::Key> update(Attempt& attempt, const keys::KeyRef& ref, const keys::Edit& edit,
                           bool move_label);
  Result<keys::Key> set_disabled(Attempt& attempt, const keys::KeyRef& ref, bool disabled);
  Result<keys::Key> remove(Attempt& attempt, const keys::KeyRef& ref, bool now);
  Result<keys::Key> restore(Attempt& attempt, const keys::KeyRef& ref);

  // The daemon's own part: destroys keys whose grace period is over.
  Result<> destroy_expired(Clock::time_point now);
  // And session keys whose clients have gone. Call it about once a second.
  void expire_session_keys(Clock::time_point now);

 private:
  Result<keys::KeyPointer> admit_new(Attempt& attempt, const keys::NewKey& request);
  Result<keys::Key> add(Attempt& attempt, const keys::NewKey& request, std::string record,
                        keys::Provenance provenance);
  Result<keys::KeyRef> pin(Attempt& attempt, Roles roles, const keys::KeyRef& ref);
  using Change = std::function<Result<keys::Key>(const keys::Consent&)>;
  Result<keys::Key> approved(Attempt& attempt, const Change& change);
  Result<keys::Key> audited(Attempt& attempt, Result<keys::Key> changed, std::string_view detail);
  Result<keys::Key> audited_repeat(Attempt& attempt, Result<keys::Key> unchanged);

  const KeyOptions options_;
  CertificateManager certificates_;
  keys::Catalog& catalog_;
  keys::Lifecycle lifecycle_;
  keys::Factory& factory_;
  Quotas& quotas_;
  ApprovalGate& approvals_;
  observe::AuditLog& audit_;
};

}  // namespace pudica::policy
