#include "store/replication/replicated_head.h"

#include <algorithm>
#include <cstring>

#include "shared/base/log.h"
#include "shared/base/text.h"
#include "store/replication/ancestry.h"

namespace pudica::store {

Error ReplicatedHead::not_descended(const Root& known, uint64_t found) const {
  const std::string generations =
      cat(": it is at generation ", found, ", and this node has seen ", known.generation);
  if (found <= known.generation) {
    return refusal(
        "STORE_ROLLED_BACK",
        cat("was rolled back or edited", generations, "; bring the newest etcd back, or ",
            "go back in time on purpose with `pudica restore --force`"));
  }
  return refusal("ANCHOR_MISSING",
                 cat("cannot be traced back to what this node knows", generations,
                     "; if a node that you trust shows its root, restart with that as `root`"));
}

Error ReplicatedHead::unknown_master_key() const {
  return refusal("ANCHOR_MISSING",
                 "has another master key than this node knows; if you rotated it or restored a "
                 "backup, restart with the `root` of the node where you did");
}

Root ReplicatedHead::anchored_root() const {
  const AnchorRecord record = anchor_record();
  if (record.generation == 0) return {};
  return {record.generation, record.head_digest, stored_anchor().substr(tagged_anchor().size())};
}

Root ReplicatedHead::newest_known() const {
  if (seen_.generation != 0) return seen_;
  const Root anchored = anchored_root();
  // Where both name one head, the anchor may also know of a handover after it.
  const bool is_newer = anchored.generation > trusted_root_.generation ||
                        anchored.head_digest == trusted_root_.head_digest;
  return is_newer ? anchored : trusted_root_;
}

uint64_t ReplicatedHead::known_generation() const {
  return std::max(anchor_record().generation, trusted_root_.generation);
}

Result<> ReplicatedHead::check_anchor() const {
  const AnchorRecord record = anchor_record();
  if (record.generation == 0 || record.store_id == head().store_id) return check_descent();
  return foreign_anchor();
}

Result<> ReplicatedHead::check_descent() const {
  const Root known = newest_known();
  if (known.generation == 0) {
    // A node that joins has no anchor, which is not the same as a damaged one.
    if (stored_anchor().empty() || !anchor_record().store_id.empty()) return {};
    return refusal("ANCHOR_MISSING", cat("cannot be checked: ", anchor().location(),
                                         " is damaged; start with the store's `root`"));
  }
  std::vector<Root> ancestors{known};
  // A newer anchor may be made up, or from a fork. The root counts for as long as it can be traced.
  if (seen_.generation == 0 && trusted_root_.generation != 0 && trusted_root_ != known &&
      head().generation <= trusted_root_.generation + kKeptHeads) {
    ancestors.push_back(trusted_root_);
  }
  for (const Root& ancestor : ancestors) {
    if (!PUDICA_TRY(changes_since(backend(), ancestor, stored_head()))) {
      return not_descended(ancestor, head().generation);
    }
  }
  return {};
}

// The head may have moved since it was loaded, and the anchor may be of any epoch.
Result<> ReplicatedHead::authenticate_anchor(const Authenticator& authenticator) const {
  PUDICA_TRY(check_freshness());
  return check_master_key(authenticator);
}

Result<> ReplicatedHead::check_master_key(const Authenticator& authenticator) const {
  const Root known = newest_known();
  if (known.generation == 0 || known.check_value == check_value_of(header())) return {};
  // This node's own rotation or restore names its key in the anchor first, and may then have
  // failed. The anchor's tag shows which key was in force.
  if (known == anchored_root() &&
      PUDICA_TRY(authenticator.check(Domain::kAnchor, tagged_anchor()))) {
    return {};
  }
  return unknown_master_key();
}

Result<Writes> ReplicatedHead::hand_over(const Header& next, const Authenticator& current) const {
  std::string message = cat(encode_u64(head().generation), check_value_of(next));
  return Writes{{std::string(kHandoverEntry),
                 PUDICA_TRY(current.tag(Domain::kHandover, std::move(message)))}};
}

Result<> ReplicatedHead::accept_handover(View& view, const Header& next,
                                         const Authenticator& authenticator) {
  const std::string handover = PUDICA_TRY(view.read_one(std::string(kHandoverEntry)));
  if (!PUDICA_TRY(authenticator.check(Domain::kHandover, handover)) ||
      !without_tag(handover).ends_with(check_value_of(next)) ||
      decode_u64(handover) < head().generation) {
    return unknown_master_key();
  }
  seen_ = root();
  seen_.check_value = check_value_of(next);
  // Without a tag, which would speak for the retired key.
  const AnchorRecord record{head().store_id, seen_.generation, seen_.head_digest};
  const Result<> stored = store_anchor(encode(record) + std::string(PUDICA_TAG_SIZE, '\0'), next);
  if (!stored.ok()) log_warning(cat("cannot anchor the new master key: ", stored.error().message));
  return {};
}

Result<std::optional<RemoteChanges>> ReplicatedHead::fast_forward(
    const SharedBackend::State& newest, const Authenticator* authenticator) {
  const std::unique_ptr<View> view = shared_backend().view_at(newest.revision);
  Head next = decode_head(without_tag(newest.head)).value_or(Head());
  PUDICA_TRY(check_format(next.format, cat("the store ", shared_backend().location())));
  Header next_header = header();
  if (next.header_digest != sha256(next_header.bytes)) {
    const std::string bytes = PUDICA_TRY(view->read_one(std::string(kHeaderEntry)));
    next_header = decode_header(bytes).value_or(Header{.bytes = bytes});
  }

  std::optional<RemoteChanges> changes;
  if (authenticator != nullptr) {
    auto changed = PUDICA_TRY(changes_since(*view, root(), newest.head, refused_heads_));
    if (!changed) return not_descended(root(), next.generation);
    const bool same_key =
        std::memcmp(&next_header.master, &header().master, sizeof next_header.master) == 0;
    if (next.header_digest != sha256(next_header.bytes) ||
        (same_key && !PUDICA_TRY(authenticator->check(Domain::kHead, newest.head)))) {
      return refusal("STORE_DAMAGED",
                     "has a head or header that is not authentic; find out who "
                     "wrote it, and restore a backup");
    }
    if (same_key) {
      seen_ = root_of(next.generation, newest.head, next_header);
    } else {
      PUDICA_TRY(accept_handover(*view, next_header, *authenticator));
    }
    changes = RemoteChanges{*std::move(changed), !same_key || next.page_space != head().page_space};
  }
  refused_heads_.clear();
  advance(newest.head, std::move(next), std::move(next_header));
  shared_backend().read_at(newest.revision);
  return changes;
}

Result<> ReplicatedHead::anchor_head(const Authenticator& authenticator) {
  seen_ = root();
  return AnchoredHead::anchor_head(authenticator);
}

Result<> ReplicatedHead::publish(Head next, Header next_header, Writes writes,
                                 const Authenticator& authenticator) {
  next.generation = std::max(next.generation, std::min<uint64_t>(head().generation, INT64_MAX));
  link_head(next, stored_head(), writes);
  return AnchoredHead::publish(std::move(next), std::move(next_header), std::move(writes),
                               authenticator);
}

// The commit may have been tried more than once, so losing to the head in place proves nothing. Nor
// does a refusal: etcd can report its quota after it has made the writes.
Result<> ReplicatedHead::commit(uint64_t generation, const std::string& next_head, Writes writes) {
  keep_head(generation, next_head, writes);
  const Result<bool> committed = backend().commit(stored_head(), writes);
  if (committed.ok() && *committed) return {};
  const bool answered = committed.ok() || committed.error().reason == "STORE_REFUSED";
  if (!answered) return committed.error();
  const int64_t landed =
      PUDICA_TRY(shared_backend().revision_of(past_head_entry(generation), next_head));
  if (landed != 0) {
    shared_backend().read_at(landed);
    return {};
  }
  // The caller takes its change for undone, and may make it again. A head that was only to void
  // that one changes nothing.
  if (next_head == stray_head()) refused_heads_.insert(sha256(next_head));
  return committed.ok() ? head_moved() : committed.error();
}

// Another node may be staging upon this generation or a later one. What was staged upon an earlier
// one has lost its race. So a space's name starts with that generation, and sorts as numbers do.
std::string ReplicatedHead::space_prefix() const {
  const std::string digits = std::to_string(std::min<uint64_t>(head().generation, INT64_MAX));
  return static_cast<char>('a' + digits.size()) + digits;
}

Error head_moved() {
  return {Category::kAborted, "HEAD_MOVED", "another node changed the store meanwhile; try again"};
}

}  // namespace pudica::store
