#include "policy/approval_manager.h"

#include <algorithm>

#include "keys/import_rules.h"
#include "policy/approval_terms.h"
#include "policy/audited.h"
#include "policy/lookup.h"
#include "policy/quorum.h"
#include "shared/base/text.h"

namespace pudica::policy {
namespace {

using keys::Action;
using keys::Approval;
using keys::ApprovalPointer;
using keys::Approvals;
using keys::ApprovalState;
using Changes = std::vector<store::Change>;

constexpr size_t kApprovalIdBytes = 8;

bool is_requester(const Caller& caller, const Approval& approval) {
  return are_one_person(caller.rules(), caller.names(), approval.requester.names);
}

Error approval_ended(const Approval& approval, ApprovalState state) {
  const std::string how = state == ApprovalState::kDenied
                              ? cat("was denied by ", approval.denied_by)
                          : state == ApprovalState::kSpent ? "is spent"
                                                           : "has expired";
  return {Category::kFailedPrecondition, "APPROVAL_ENDED",
          cat("approval ", approval.id, " ", how, "; its requester can ask for another")};
}

Error not_an_approver(const Caller& caller, std::string_view why) {
  return {Category::kPermissionDenied, "NOT_AN_APPROVER", cat(printable(caller.name()), " ", why)};
}

Error too_many_approvals(std::string message) {
  return {Category::kResourceExhausted, "TOO_MANY_APPROVALS", std::move(message)};
}

// Deleting a key needs no free disk, so neither may the approval for it.
store::Room room_for(Action action) {
  return action == Action::kDelete ? store::Room::kReserve : store::Room::kFree;
}

}  // namespace

Cover ApprovalManager::cover_of(const Approval& approval) {
  return guarded_.cover_so_far(approval.key_id, approval.key_fingerprint,
                               bit(approval.terms.action));
}

ApprovalView ApprovalManager::view_of(const Approval& approval) {
  ApprovalView view{approval};
  view.approval.state = book_.state_of(approval);
  if (view.approval.has_ended()) return view;
  Quorum quorum(cover_of(approval), approval);
  if (!quorum.is_met) view.approval.state = ApprovalState::kPending;
  view.grants_missing = quorum.missing;
  view.awaited = std::move(quorum.awaited);
  return view;
}

bool ApprovalManager::may_see(const Caller& caller, const Approval& approval) {
  if (!approval.version) return false;
  return caller.may(kRead, approval.key_id) || is_requester(caller, approval) ||
         is_approver(cover_of(approval), caller.names());
}

Result<Approval> ApprovalManager::find(Attempt& attempt, const Approvals& all,
                                       const std::string& id) {
  PUDICA_TRY(guarded_.update());
  const auto found = std::ranges::find(all, id, &Approval::id);
  if (found == all.end() || !may_see(*attempt.caller, **found)) {
    return Error{Category::kNotFound, "APPROVAL_NOT_FOUND",
                 cat("there is no approval ", quote(id), " that you may see; ",
                     "`pudica approval list --all` shows them")};
  }
  attempt.key = (*found)->key_id;
  attempt.key_uid = (*found)->key_uid;
  attempt.approval = id;
  return **found;
}

Result<ApprovalView> ApprovalManager::get(Attempt& attempt, const std::string& id) {
  PUDICA_TRY(quotas_.charge_read(attempt));
  return view_of(PUDICA_TRY(find(attempt, PUDICA_TRY(book_.read()), id)));
}

Result<ApprovalPage> ApprovalManager::list(Attempt& attempt, const std::string& token,
                                           bool with_ended) {
  constexpr size_t kPageSize = 100;
  if (!token.empty() && from_hex(token).value_or("").size() != kApprovalIdBytes) {
    return bad_page_token();
  }
  PUDICA_TRY(quotas_.charge_read(attempt));
  const Approvals all = PUDICA_TRY(book_.read());
  PUDICA_TRY(guarded_.update());
  ApprovalPage page;
  for (const ApprovalPointer& approval : all) {
    if (approval->id <= token || !may_see(*attempt.caller, *approval)) continue;
    ApprovalView view = view_of(*approval);
    if (view.approval.has_ended() && !with_ended) continue;
    if (page.approvals.size() == kPageSize) {
      page.next_token = page.approvals.back().approval.id;
      break;
    }
    page.approvals.push_back(std::move(view));
  }
  return page;
}

LiveApprovals ApprovalManager::live(const Caller* caller) {
  LiveApprovals live;
  for (const ApprovalPointer& approval : book_.known()) {
    if (approval->has_ended() || (caller != nullptr && !may_see(*caller, *approval))) continue;
    const ApprovalState state = view_of(*approval).approval.state;
    if (state == ApprovalState::kPending) live.pending.push_back(approval->id);
    if (state == ApprovalState::kOpen) live.open.push_back(approval->id);
  }
  return live;
}

Result<keys::Key> ApprovalManager::key_for(Attempt& attempt, const keys::KeyRef& ref,
                                           Action action) {
  const Roles roles = action == Action::kDelete ? kManage : kManage | kAdmin;
  const Result<keys::KeyPointer> key = action == Action::kUse
                                           ? look_up_for_use(catalog_, attempt, ref)
                                           : look_up(catalog_, attempt, roles, ref);
  if (key.ok()) return **key;
  // Its ID is all that is known of a damaged key. It can be destroyed, and can lose its label.
  if (key.error().category == Category::kDataLoss && action != Action::kUse && !ref.by_label &&
      ref.uid.empty()) {
    return keys::Key{.id = ref.name};
  }
  return key.error();
}

// For one more of the caller's. It may give up the oldest of theirs that has ended.
Result<Changes> ApprovalManager::make_room(const Caller& caller, const Approvals& all,
                                           const Result<>& may_log) {
  size_t kept = 0;
  size_t live = 0;
  const Approval* oldest = nullptr;
  for (const ApprovalPointer& approval : all) {
    if (approval->requester.name != caller.name()) continue;
    ++kept;
    if (!approval->has_ended()) {
      ++live;
    } else if (oldest == nullptr || approval->deadline < oldest->deadline) {
      oldest = approval.get();
    }
  }
  if (live >= kMostLiveForRequester) {
    return too_many_approvals(cat(printable(caller.name()), " has ", live, " pending or open ",
                                  "approvals; withdraw one with `pudica approval deny`"));
  }
  const bool is_full = all.size() >= kMostInAll && !caller.is_owner();
  if (kept < kMostKeptForRequester && !is_full) return Changes();
  PUDICA_TRY(may_log);
  if (oldest != nullptr) return Changes{keys::ApprovalBook::removal_of(*oldest)};
  return too_many_approvals(cat("the store holds ", all.size(), " approvals; ask again later"));
}

Result<ApprovalView> ApprovalManager::request(Attempt& attempt, const keys::KeyRef& ref,
                                              keys::ApprovalTerms terms,
                                              const std::string& request_id) {
  const Caller& caller = *attempt.caller;
  const Action action = terms.action;
  const keys::Key key = PUDICA_TRY(key_for(attempt, ref, action));
  PUDICA_TRY(quotas_.charge_change(attempt));
  PUDICA_TRY(guarded_.update());
  Approval approval{.id = to_hex(random_bytes(kApprovalIdBytes)),
                    .key_id = key.id,
                    .key_uid = key.uid,
                    .key_fingerprint = keys::fingerprint_of(key.public_key),
                    .terms = std::move(terms),
                    .request_id = request_id,
                    .requester = person_of(caller, book_.unix_time())};
  PUDICA_TRY(settle_terms(approval, cover_of(approval)));
  // Those for a deletion use the log's reserve, but then only until the requester's rows are full.
  const Result<> may_log = audit_.admit_management(caller.name());
  if (action != Action::kDelete) PUDICA_TRY(may_log);

  ApprovalPointer earlier;
  const Result<> stored =
      book_.write(room_for(action), [&](const Approvals& all) -> Result<Changes> {
        const auto same = std::ranges::find_if(all, [&](const ApprovalPointer& other) {
          return !request_id.empty() && other->request_id == request_id &&
                 other->requester.names == approval.requester.names && other->key_uid == key.uid &&
                 other->terms.action == action;
        });
        if (same != all.end()) {
          earlier = *same;
          return Changes();
        }
        Changes changes = PUDICA_TRY(make_room(caller, all, may_log));
        book_.enter(approval, ApprovalState::kPending);
        changes.push_back(book_.change_to(approval));
        return changes;
      });
  if (earlier) return view_of(*earlier);
  attempt.approval = approval.id;
  record_change(audit_, attempt, stored, terms_in_words(approval.terms));
  PUDICA_TRY(stored);
  return view_of(approval);
}

// The number of approvers bounds these changes, so they may use the reserves of store and log.
Result<ApprovalView> ApprovalManager::change(Attempt& attempt, const std::string& id,
                                             const Editor& editor) {
  Approval approval;
  bool is_changed = false;
  const Result<> stored =
      book_.write(store::Room::kReserve, [&](const Approvals& all) -> Result<Changes> {
        is_changed = false;
        approval = PUDICA_TRY(find(attempt, all, id));
        is_changed = PUDICA_TRY(editor(approval, cover_of(approval)));
        return is_changed ? Changes{book_.change_to(approval)} : Changes();
      });
  ApprovalView view = view_of(approval);
  if (is_changed) {
    const bool is_open = view.approval.state == ApprovalState::kOpen;
    record_change(audit_, attempt, stored,
                  cat("requester=", approval.requester.name, " grants=", approval.grants.size(),
                      is_open ? " open " : " ", terms_in_words(approval.terms)));
  }
  PUDICA_TRY(stored);
  return view;
}

Result<ApprovalView> ApprovalManager::grant(Attempt& attempt, const std::string& id) {
  const Caller& caller = *attempt.caller;
  PUDICA_TRY(quotas_.charge_change(attempt));
  return change(attempt, id, [&](Approval& approval, const Cover& cover) -> Result<bool> {
    if (is_requester(caller, approval)) {
      return not_an_approver(caller, "asked for this approval; other people must grant it");
    }
    if (!is_approver(cover, caller.names())) {
      return not_an_approver(caller, "is no approver of this; `pudica approval show` names them");
    }
    const ApprovalState state = book_.state_of(approval);
    if (state > ApprovalState::kOpen) return approval_ended(approval, state);
    if (!are_allowed(cover, approval.terms)) {
      return Error{Category::kFailedPrecondition, "APPROVAL_ENDED",
                   cat("approval ", id, " asks for more than the rules now allow; deny it")};
    }
    const bool is_new = std::ranges::none_of(approval.grants, [&](const keys::Person& earlier) {
      return are_one_person(*cover.all, earlier.names, caller.names());
    });
    if (is_new) approval.grants.push_back(person_of(caller, book_.unix_time()));
    const bool opens = state == ApprovalState::kPending && Quorum(cover, approval).is_met;
    if (opens) book_.enter(approval, ApprovalState::kOpen);
    return is_new || opens;
  });
}

// It takes power away, so no quota hinders it.
Result<ApprovalView> ApprovalManager::deny(Attempt& attempt, const std::string& id) {
  const Caller& caller = *attempt.caller;
  return change(attempt, id, [&](Approval& approval, const Cover& cover) -> Result<bool> {
    if (!is_requester(caller, approval) && !is_approver(cover, caller.names())) {
      return not_an_approver(caller,
                             "neither asked for this nor is an approver of it; "
                             "`pudica key disable` stops a key at once");
    }
    const ApprovalState state = book_.state_of(approval);
    if (state == ApprovalState::kDenied) return false;
    if (state > ApprovalState::kOpen) return approval_ended(approval, state);
    approval.denied_by = caller.name();
    book_.enter(approval, ApprovalState::kDenied);
    return true;
  });
}

Result<> ApprovalManager::tend() {
  for (const ApprovalPointer& approval : PUDICA_TRY(book_.tend())) {
    const std::string detail = cat("requester=", approval->requester.name, " used=", approval->used,
                                   " ", terms_in_words(approval->terms));
    record_change(audit_, {.action = "expire",
                           .key = approval->key_id,
                           .key_uid = approval->key_uid,
                           .detail = detail,
                           .approval = approval->id});
  }
  return guarded_.tend();
}

}  // namespace pudica::policy
