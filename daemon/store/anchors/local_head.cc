#include "store/anchors/local_head.h"

#include "shared/base/text.h"

namespace pudica::store {
namespace {

constexpr std::string_view kReanchorAdvice =
    "; put it back or, if you trust that this database is the newest, run `pudica store reanchor`";

}  // namespace

Result<> LocalHead::check_anchor() const {
  if (is_anchored() ||
      (head().previous_anchor == sha256(stored_anchor()) && anchor_allows(header()))) {
    return {};
  }

  const AnchorRecord record = anchor_record();
  if (record.generation == 0) {
    return refusal("ANCHOR_MISSING",
                   cat("cannot be checked: ", its_anchor(), " is ",
                       stored_anchor().empty() ? "missing" : "damaged", kReanchorAdvice));
  }
  if (record.store_id != head().store_id) return foreign_anchor();
  if (!anchor_allows(header())) {
    return refusal("STORE_ROLLED_BACK", cat("was rolled back or replaced: ", its_anchor(),
                                            " names another master key", kRestoreAdvice));
  }
  const std::string generations = cat(": it is at generation ", head().generation, ", and ",
                                      its_anchor(), " at ", record.generation);
  if (record.generation < head().generation) {
    return refusal("ANCHOR_MISSING",
                   cat("does not follow from its anchor", generations,
                       "; find the newest anchor, or if you trust this database, ",
                       "run `pudica store reanchor`"));
  }
  return refusal("STORE_ROLLED_BACK",
                 cat("was rolled back or edited", generations, kRestoreAdvice));
}

Result<> LocalHead::authenticate_anchor(const Authenticator& authenticator) const {
  // An unanchored head vouches for the anchor before it, which may be an earlier master key's.
  if (is_anchored() && !PUDICA_TRY(authenticator.check(Domain::kAnchor, tagged_anchor()))) {
    return refusal("ANCHOR_MISSING",
                   cat("cannot be checked: ", its_anchor(), " is not authentic", kReanchorAdvice));
  }
  return {};
}

// A new anchor alone voids a stray too. It is the second choice, because a failed commit can lie
// whole in the log until the next one overwrites it, and a restart would then raise a false alarm.
Result<> LocalHead::void_stray_head(const Authenticator& authenticator) {
  if (stray_head().empty()) return {};
  if (PUDICA_TRY(backend().read_one(std::string(kHeadEntry))) == stray_head()) {
    return refusal("STORE_DAMAGED", "holds a change that seemed to fail; restart pudicad");
  }
  Result<> succeeded = AnchoredHead::void_stray_head(authenticator);
  if (succeeded.ok() || succeeded.error().reason == "SYSTEM_ERROR") return succeeded;
  backend().scrub();
  PUDICA_TRY(anchor_head(authenticator));
  forget_stray_head();
  return {};
}

Result<> LocalHead::commit(uint64_t /*generation*/, const std::string& next_head, Writes writes) {
  const Result<bool> committed = backend().commit(stored_head(), writes);
  if (!committed.ok()) {
    const Result<std::string> found = backend().read_one(std::string(kHeadEntry));
    if (!found.ok() || *found != next_head) return committed.error();
  } else if (!*committed) {
    return refusal("STORE_DAMAGED",
                   "was changed by another program while pudicad ran; restart pudicad to check it");
  }
  return {};
}

}  // namespace pudica::store
