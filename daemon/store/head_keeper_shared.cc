// The keeper's work where other nodes write too. See ancestry.h.
//
// Whoever kept a retired master key can make a head that descends from any other, and a header that
// the operator's secret opens. So a node takes a new master key only on the word of the one that it
// holds, in a handover, or on the operator's, in a root.
#include <cstring>

#include "shared/base/log.h"
#include "shared/base/text.h"
#include "store/head_keeper.h"

namespace pudica::store {

Error HeadKeeper::not_descended(const Root& known, uint64_t found) const {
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

Error HeadKeeper::unknown_master_key() const {
  return refusal("ANCHOR_MISSING",
                 "has another master key than this node knows; if you rotated it or restored a "
                 "backup, restart with the `root` of the node where you did");
}

Root HeadKeeper::anchored_root() const {
  const AnchorRecord anchor = anchor_record();
  if (anchor.generation == 0) return {};
  return {anchor.generation, anchor.head_digest, stored_anchor_.substr(tagged_anchor().size())};
}

Root HeadKeeper::newest_known() const {
  if (seen_.generation != 0) return seen_;
  const Root anchored = anchored_root();
  // Where both name one head, the anchor may also know of a handover after it.
  const bool is_newer = anchored.generation > trusted_root_.generation ||
                        anchored.head_digest == trusted_root_.head_digest;
  return is_newer ? anchored : trusted_root_;
}

Result<> HeadKeeper::check_descent() const {
  const Root known = newest_known();
  if (known.generation == 0) {
    // A node that joins has no anchor, which is not the same as a damaged one.
    if (stored_anchor_.empty() || !anchor_record().store_id.empty()) return {};
    return refusal("ANCHOR_MISSING", cat("cannot be checked: ", anchor_->location(),
                                         " is damaged; start with the store's `root`"));
  }
  std::vector<Root> ancestors{known};
  // A newer anchor may be made up, or from a fork. The root counts for as long as it can be traced.
  if (seen_.generation == 0 && trusted_root_.generation != 0 && trusted_root_ != known &&
      head_.generation <= trusted_root_.generation + kKeptHeads) {
    ancestors.push_back(trusted_root_);
  }
  for (const Root& ancestor : ancestors) {
    if (!PUDICA_TRY(trace(*backend_, ancestor, stored_head_))) {
      return not_descended(ancestor, head_.generation);
    }
  }
  return {};
}

Result<> HeadKeeper::check_master_key(const Authenticator& authenticator) const {
  const Root known = newest_known();
  if (known.generation == 0 || known.check_value == check_value_of(header_)) return {};
  // This node's own rotation or restore names its key in the anchor first, and may then have
  // failed. The anchor's tag shows which key was in force.
  if (known == anchored_root() &&
      PUDICA_TRY(authenticator.check(Domain::kAnchor, tagged_anchor()))) {
    return {};
  }
  return unknown_master_key();
}

Result<Writes> HeadKeeper::hand_over(const Header& next, const Authenticator& current) const {
  if (backend_->shared() == nullptr) return Writes();
  std::string message = cat(encode_u64(head_.generation), check_value_of(next));
  return Writes{{std::string(kHandoverEntry),
                 PUDICA_TRY(current.tag(Domain::kHandover, std::move(message)))}};
}

Result<> HeadKeeper::accept_handover(View& view, const Header& next,
                                     const Authenticator& authenticator) {
  const std::string handover = PUDICA_TRY(view.read_one(std::string(kHandoverEntry)));
  if (!PUDICA_TRY(authenticator.check(Domain::kHandover, handover)) ||
      !without_tag(handover).ends_with(check_value_of(next)) ||
      decode_u64(handover) < head_.generation) {
    return unknown_master_key();
  }
  seen_ = root();
  seen_.check_value = check_value_of(next);
  // Without a tag, which would speak for the retired key.
  const AnchorRecord record{head_.store_id, seen_.generation, seen_.head_digest};
  const Result<> stored = store_anchor(encode(record) + std::string(PUDICA_TAG_SIZE, '\0'), next);
  if (!stored.ok()) log_warning(cat("cannot anchor the new master key: ", stored.error().message));
  return {};
}

Result<HeadKeeper::News> HeadKeeper::follow(const SharedBackend::State& newest,
                                            const Authenticator* authenticator) {
  SharedBackend& backend = *backend_->shared();
  const std::unique_ptr<View> view = backend.view_at(newest.revision);
  Head head = decode_head(without_tag(newest.head)).value_or(Head());
  PUDICA_TRY(check_format(head.format, cat("the store ", backend.location())));
  Header header = header_;
  if (head.header_digest != sha256(header.bytes)) {
    const std::string bytes = PUDICA_TRY(view->read_one(std::string(kHeaderEntry)));
    header = decode_header(bytes).value_or(Header{.bytes = bytes});
  }

  News news;
  if (authenticator != nullptr) {
    auto changed = PUDICA_TRY(trace(*view, root(), newest.head, refused_heads_));
    if (!changed) return not_descended(root(), head.generation);
    const bool same_key = std::memcmp(&header.master, &header_.master, sizeof header.master) == 0;
    if (head.header_digest != sha256(header.bytes) ||
        (same_key && !PUDICA_TRY(authenticator->check(Domain::kHead, newest.head)))) {
      return refusal("STORE_DAMAGED",
                     "has a head or header that is not authentic; find out who "
                     "wrote it, and restore a backup");
    }
    if (same_key) {
      seen_ = {head.generation, sha256(newest.head), check_value_of(header)};
    } else {
      PUDICA_TRY(accept_handover(*view, header, *authenticator));
    }
    news = {*std::move(changed), !same_key || head.page_space != head_.page_space};
  }
  refused_heads_.clear();
  stored_head_ = newest.head;
  head_ = std::move(head);
  header_ = std::move(header);
  anchored_ = false;
  backend.read_at(newest.revision);
  return news;
}

// The commit may have been tried more than once, so losing to the head in place proves nothing. Nor
// does a refusal: etcd can report its quota after it has made the writes.
Result<> HeadKeeper::confirm_commit(const Result<bool>& committed, uint64_t generation,
                                    const std::string& stored_head) {
  if (committed.ok() && *committed) return {};
  SharedBackend& backend = *backend_->shared();
  const bool answered = committed.ok() || committed.error().reason == "STORE_REFUSED";
  const Result<int64_t> landed =
      answered ? backend.revision_of(past_head_entry(generation), stored_head) : committed.error();
  if (!landed.ok()) {
    Error doubt = landed.error();
    doubt.message = cat("the change may or may not hold: ", doubt.message);
    return doubt;
  }
  if (*landed != 0) {
    backend.read_at(*landed);
    return {};
  }
  if (!committed.ok()) return committed.error();
  // The caller will make its change again. Were this head to turn up after all, it would count
  // twice.
  refused_heads_.insert(sha256(stored_head));
  return head_moved();
}

Error head_moved() {
  return {Category::kAborted, "HEAD_MOVED", "another node changed the store meanwhile; try again"};
}

}  // namespace pudica::store
