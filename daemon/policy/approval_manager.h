// Asking for approvals, and reading, granting and denying them. Each change goes in the audit log.
#pragma once

#include <string>
#include <vector>

#include "policy/approval_gate.h"
#include "policy/quotas.h"

namespace pudica::policy {

// An approval as it stands now, under this node's rules.
struct ApprovalView {
  keys::Approval approval;  // Its state takes the clocks and the rules into account.
  uint32_t grants_missing = 0;
  Names awaited;
};

struct ApprovalPage {
  std::vector<ApprovalView> approvals;
  std::string next_token;
};

struct LiveApprovals {
  std::vector<std::string> pending;  // IDs
  std::vector<std::string> open;
};

// Safe to call from any thread. All but live() may wait for the store.
class ApprovalManager {
 public:
  static constexpr size_t kMostLiveForRequester = 16;
  static constexpr size_t kMostKeptForRequester = 64;  // with those that have ended
  static constexpr size_t kMostInAll = 2048;           // The daemon's owner is not held to it.

  ApprovalManager(ApprovalGate& gate, keys::Catalog& catalog, Quotas& quotas,
                  observe::AuditLog& audit)
      : book_(gate.book()),
        guarded_(gate.guarded()),
        catalog_(catalog),
        quotas_(quotas),
        audit_(audit) {}

  Result<ApprovalView> request(Attempt& attempt, const keys::KeyRef& ref, keys::ApprovalTerms terms,
                               const std::string& request_id);
  Result<ApprovalView> grant(Attempt& attempt, const std::string& id);
  Result<ApprovalView> deny(Attempt& attempt, const std::string& id);

  Result<ApprovalView> get(Attempt& attempt, const std::string& id);
  Result<ApprovalPage> list(Attempt& attempt, const std::string& token, bool with_ended);
  // Those that the caller may see, or with null all of them.
  LiveApprovals live(const Caller* caller);

  // The daemon's own part: it lets approvals expire. Call it about once a second.
  Result<> tend();

 private:
  // Changes a copy of the approval. False if there is nothing to store.
  using Editor = std::function<Result<bool>(keys::Approval&, const Cover&)>;

  Cover cover_of(const keys::Approval& approval);
  ApprovalView view_of(const keys::Approval& approval);
  bool may_see(const Caller& caller, const keys::Approval& approval);
  Result<keys::Approval> find(Attempt& attempt, const keys::Approvals& all, const std::string& id);
  Result<keys::Key> key_for(Attempt& attempt, const keys::KeyRef& ref, keys::Action action);
  Result<std::vector<store::Change>> make_room(const Caller& caller, const keys::Approvals& all,
                                               const Result<>& may_log);
  Result<ApprovalView> change(Attempt& attempt, const std::string& id, const Editor& editor);

  keys::ApprovalBook& book_;
  GuardedKeys& guarded_;
  keys::Catalog& catalog_;
  Quotas& quotas_;
  observe::AuditLog& audit_;
};

}  // namespace pudica::policy
