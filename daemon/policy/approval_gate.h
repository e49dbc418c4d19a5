// Holds back what an [[approval]] rule covers, until it has spent an approval for it.
#pragma once

#include <map>
#include <span>
#include <string>

#include "keys/approval_book.h"
#include "keys/operation.h"
#include "policy/call_recorder.h"
#include "policy/guarded_keys.h"

namespace pudica::policy {

// Safe to call from any thread. All but is_free_to_use() may wait for the store.
class ApprovalGate {
 public:
  // One use of a key, which has passed every other check.
  struct Claim {
    const keys::Key& key;
    const keys::Request& request;
    const keys::Prepared& prepared;
    // The ID of the approval that it has spent, or "" if it needs none.
    Result<std::string> outcome = std::string();
  };

  // What one change spends, by the ID of the key that each approval is for.
  struct Spending {
    std::string key_uid;
    std::string approval;
  };
  using Spent = std::map<std::string, Spending>;

  // It listens to the store, so make it before other threads use that.
  ApprovalGate(store::Store& store, keys::Catalog& catalog, const CallerResolver& resolver,
               Clocks clocks = {})
      : book_(store, std::move(clocks)), guarded_(store, catalog, resolver) {}

  keys::ApprovalBook& book() { return book_; }
  GuardedKeys& guarded() { return guarded_; }

  // If not, the use must go through spend().
  bool is_free_to_use(const Caller& caller, const keys::Key& key) {
    return guarded_.is_free_to_use(caller, key);
  }

  // Sets each outcome. What is spent is in the store by then, and is never given back.
  void spend(const Caller& caller, std::span<Claim> claims, const Deadline& deadline);

  // For one change by the caller, who must outlast it, as must `spent`.
  Result<keys::Consent> consent_for(const Caller& caller, Spent& spent);

  // A copy under another ID would have limits and operations of its own. So a private key that has
  // been under a rule comes in again only under its old ID, and a session key is stored only under
  // an ID that has all its rules.
  Result<> check_arrival(const keys::NewKey& request, const PublicKey& public_key);
  // Whether a rule names it.
  bool is_guarded_id(std::string_view id);
  // Whether a rule names the first and not the second.
  bool sheds_a_rule(std::string_view old_id, std::string_view new_id);

 private:
  // Copies of the approvals that one commit will have spent from, by ID.
  using Tab = std::map<std::string, keys::Approval>;
  using Fits = std::function<bool(const keys::ApprovalTerms&)>;

  Result<std::string> charge(const Caller& caller, const keys::Key& key, keys::Action action,
                             const Fits& fits, const keys::Approvals& all, Tab& tab);
  Result<std::vector<store::Change>> charge_some(const Caller& caller, std::span<Claim> claims,
                                                 const keys::Approvals& all, size_t& charged);

  keys::ApprovalBook book_;
  GuardedKeys guarded_;
};

// For a copy of a private key that may not come in.
Error key_guarded();

}  // namespace pudica::policy
