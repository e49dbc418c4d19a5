#include "policy/approval_gate.h"

#include <algorithm>

#include "keys/import_rules.h"
#include "policy/quorum.h"
#include "shared/base/text.h"

namespace pudica::policy {
namespace {

using keys::Action;
using keys::Approval;
using keys::ApprovalState;

Error approval_required(const keys::Key& key, Action action, std::string_view remark) {
  const std::string_view verb = name_of(action);
  return {Category::kPermissionDenied, "APPROVAL_REQUIRED",
          cat("you need an approval to ", verb, " key ", quote(key.id), remark,
              "; ask with `pudica approval request --key ", key.id, " --action ", verb, "`")};
}

// One for a digest is good for nothing else, and one that ends sooner is lost sooner.
bool goes_first(const Approval& one, const Approval& other) {
  return std::pair(one.terms.digest.empty(), one.deadline) <
         std::pair(other.terms.digest.empty(), other.deadline);
}

}  // namespace

// Returns the ID of the approval, or "" if none is needed.
Result<std::string> ApprovalGate::charge(const Caller& caller, const keys::Key& key, Action action,
                                         const Fits& fits, const keys::Approvals& all, Tab& tab) {
  const Cover cover =
      PUDICA_TRY(guarded_.cover_of(key.id, keys::fingerprint_of(key.public_key), bit(action)));
  if (cover.rules.empty()) return "";
  const Names names = person_of(caller, 0).names;
  const Approval* best = nullptr;
  std::string remark;
  for (const keys::ApprovalPointer& stored : all) {
    if (stored->key_id != key.id || stored->key_uid != key.uid || stored->terms.action != action ||
        stored->requester.names != names) {
      continue;
    }
    const auto on_tab = tab.find(stored->id);
    const Approval& approval = on_tab != tab.end() ? on_tab->second : *stored;
    const ApprovalState state = book_.state_of(approval);
    if (state > ApprovalState::kOpen) continue;
    if (state != ApprovalState::kOpen || !Quorum(cover, approval).is_met) {
      remark = cat(", and ", approval.id, " is still pending");
    } else if (!fits(approval.terms)) {
      remark = cat(", and ", approval.id, " is only for signing another digest");
    } else if (best == nullptr || goes_first(approval, *best)) {
      best = &approval;
    }
  }
  if (best == nullptr) return approval_required(key, action, remark);
  Approval& charged = tab.try_emplace(best->id, *best).first->second;
  if (++charged.used >= charged.terms.uses) book_.enter(charged, ApprovalState::kSpent);
  return charged.id;
}

// As many of the first claims as one commit can hold.
Result<std::vector<store::Change>> ApprovalGate::charge_some(const Caller& caller,
                                                             std::span<Claim> claims,
                                                             const keys::Approvals& all,
                                                             size_t& charged) {
  PUDICA_TRY(guarded_.update());
  Tab tab;
  for (charged = 0; charged < claims.size() && tab.size() < store::kMaxChanges; ++charged) {
    Claim& claim = claims[charged];
    const auto fits = [&claim](const keys::ApprovalTerms& terms) {
      return terms.digest.empty() || signs_digest(claim.request, claim.prepared, terms.digest);
    };
    claim.outcome = charge(caller, claim.key, Action::kUse, fits, all, tab);
  }
  std::vector<store::Change> changes;
  for (const auto& [id, approval] : tab) changes.push_back(book_.change_to(approval));
  return changes;
}

void ApprovalGate::spend(const Caller& caller, std::span<Claim> claims, const Deadline& deadline) {
  // They may have come here only because it was not known yet that their keys are free.
  Result<> stored = guarded_.update();
  const auto is_free = [&](const Claim& claim) { return is_free_to_use(caller, claim.key); };
  if (stored.ok() && std::ranges::all_of(claims, is_free)) return;

  while (stored.ok() && !claims.empty()) {
    size_t charged = 0;
    stored = book_.write(store::Room::kFree,
                         [&](const keys::Approvals& all) -> Result<std::vector<store::Change>> {
                           PUDICA_TRY(deadline.check());
                           return charge_some(caller, claims, all, charged);
                         });
    if (stored.ok()) claims = claims.subspan(charged);
  }
  for (Claim& claim : claims) claim.outcome = stored.error();
}

Result<keys::Consent> ApprovalGate::consent_for(const Caller& caller, Spent& spent) {
  if (caller.rules().approvals.empty()) return keys::Consent();
  PUDICA_TRY(guarded_.update());  // A long read must not be made under the lock for changes.
  return [this, &caller, &spent](const keys::Key& key, Action action,
                                 std::vector<store::Change>& changes) -> Result<> {
    const keys::Approvals all = PUDICA_TRY(book_.read());
    const auto anything = [](const keys::ApprovalTerms&) { return true; };
    Tab tab;
    PUDICA_TRY(charge(caller, key, action, anything, all, tab));
    for (const auto& [id, approval] : tab) {
      changes.push_back(book_.change_to(approval));
      spent[key.id] = {key.uid, id};
    }
    const std::optional<store::Change> reminder = PUDICA_TRY(guarded_.reminder_of(key));
    if (reminder && action == Action::kDelete) changes.push_back(*reminder);
    return {};
  };
}

Result<> ApprovalGate::check_arrival(const keys::NewKey& request, const PublicKey& public_key) {
  const std::set<std::string> ids = PUDICA_TRY(guarded_.ids_of(keys::fingerprint_of(public_key)));
  if (!ids.empty() && !ids.contains(request.id)) return key_guarded();
  if (request.source && sheds_a_rule(request.source->id, request.id)) return key_guarded();
  return {};
}

bool ApprovalGate::is_guarded_id(std::string_view id) {
  return !guarded_.cover_so_far(id, "", keys::kAllActions).rules.empty();
}

bool ApprovalGate::sheds_a_rule(std::string_view old_id, std::string_view new_id) {
  const Cover cover = guarded_.cover_so_far(old_id, "", keys::kAllActions);
  return std::ranges::any_of(
      cover.rules, [&](const ApprovalRule* rule) { return !any_matches(rule->keys, new_id); });
}

// It does not name the ID, which may be outside the caller's grants.
Error key_guarded() {
  return {Category::kPermissionDenied, "KEY_GUARDED",
          "an [[approval]] rule covers this private key under another ID; use that one"};
}

}  // namespace pudica::policy
