// The keeper's work where other nodes write too. See lineage.h.
#include <cstring>

#include "common/log.h"
#include "common/text.h"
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

Result<> HeadKeeper::check_descent() const {
  const AnchorRecord anchor = anchor_record();
  Root known{anchor.generation, anchor.head_digest};
  if (trusted_root_.generation >= known.generation) known = trusted_root_;
  if (known.generation == 0) {
    // A node that joins has no anchor, which is not the same as a damaged one.
    if (stored_anchor_.empty() || !anchor.store_id.empty()) return {};
    return refusal("ANCHOR_MISSING", cat("cannot be checked: ", anchor_->location(),
                                         " is damaged; start with the store's `root`"));
  }
  if (PUDICA_TRY(trace(*backend_, known, stored_head_))) return {};
  return not_descended(known, head_.generation);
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
    auto changed = PUDICA_TRY(trace(*view, root(), newest.head));
    if (!changed) return not_descended(root(), head.generation);
    const bool same_key = std::memcmp(&header.master, &header_.master, sizeof header.master) == 0;
    if (head.header_digest != sha256(header.bytes) ||
        (same_key && !PUDICA_TRY(authenticator->check(Domain::kHead, newest.head)))) {
      return refusal("STORE_DAMAGED",
                     "has a head or header that is not authentic; find out who "
                     "wrote it, and restore a backup");
    }
    // What this node has seen must outlast the seal, even if it could not be anchored.
    news = {*std::move(changed), !same_key || head.page_space != head_.page_space};
    if (news.replaced) trusted_root_ = root();
  }
  stored_head_ = newest.head;
  head_ = std::move(head);
  header_ = std::move(header);
  anchored_ = false;
  backend.read_at(newest.revision);
  return news;
}

// The commit may have been tried more than once, so losing to the head in place proves nothing.
Result<> HeadKeeper::confirm_commit(const Result<bool>& committed, uint64_t generation,
                                    const std::string& stored_head) {
  if (committed.ok() && *committed) return {};
  if (!committed.ok() && committed.error().reason == "STORE_REFUSED") return committed.error();
  SharedBackend& backend = *backend_->shared();
  const Result<int64_t> landed = committed.ok()
                                     ? backend.revision_of(past_head_entry(generation), stored_head)
                                     : committed.error();
  if (landed.ok()) {
    if (*landed == 0) return head_moved();
    backend.read_at(*landed);
    return {};
  }
  doomed_spaces_.clear();
  Error doubt = landed.error();
  doubt.message = cat("the change may or may not hold: ", doubt.message);
  return doubt;
}

void HeadKeeper::doom_unless_live(const Head& head) {
  if (backend_->shared() == nullptr || head.page_space.empty()) return;
  doomed_spaces_.insert(cat("page/", head.page_space));
  doomed_spaces_.insert(cat("row/", head.row_space));
}

// Any other space may be one that another node is filling.
void HeadKeeper::sweep_doomed() {
  for (const std::string& space : std::exchange(doomed_spaces_, {})) {
    if (space == cat("page/", head_.page_space) || space == cat("row/", head_.row_space)) continue;
    if (const Result<> removed = backend_->remove_range(space + "/", space + "0"); !removed.ok()) {
      log_warning(cat("cannot remove unused entries: ", removed.error().message));
    }
  }
}

Error head_moved() {
  return {Category::kAborted, "HEAD_MOVED", "another node changed the store meanwhile; try again"};
}

}  // namespace pudica::store
