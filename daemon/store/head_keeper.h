// Keeps the head in the backend and the anchor outside it in step.
//
// A change commits a new head, then anchors it, and only then is acknowledged. Each head names the
// anchor that was in force when it was written, so a head that a crash left unanchored is known for
// the anchor's successor. Unsealing writes a new anchor, which voids any other such head.
// The anchor ends with the master key that such a head must have, so that whoever kept a key from
// before a rotation cannot make one.
#pragma once

#include <memory>
#include <string>

#include "shared/base/text.h"
#include "store/anchors/anchor.h"
#include "store/backends/open_backend.h"
#include "store/backends/shared_backend.h"
#include "store/core/authenticator.h"
#include "store/core/formats.h"
#include "store/replication/ancestry.h"

namespace pudica::store {

// For one thread at a time.
class HeadKeeper {
 public:
  HeadKeeper(std::unique_ptr<Backend> backend, std::unique_ptr<Anchor> anchor)
      : backend_(std::move(backend)), anchor_(std::move(anchor)) {}

  // Reads the head, the header and the anchor. Of what it finds, it refuses only a newer format.
  Result<> load();
  // Whether what was loaded is whole, and the newest there has been, as far as shows without a key.
  [[nodiscard]] Result<> check_freshness() const;
  // Completes that check: the tags of the head and the anchor, or of the head alone.
  [[nodiscard]] Result<> authenticate(const Authenticator& authenticator) const;
  [[nodiscard]] Result<> authenticate_head(const Authenticator& authenticator) const;
  // Whether the backend and the anchor still hold what was last put there.
  Result<bool> is_undisturbed();

  // Where there is no anchor, writes one that a first head can follow.
  Result<> reserve_anchor(const std::string& store_id, const Authenticator& authenticator);
  // Commits `head`, `header` and the writes as the next generation. Anchor the last head first.
  Result<> publish(Head head, Header header, Writes writes, const Authenticator& authenticator);
  Result<> anchor_head(const Authenticator& authenticator);

  // A name under which to stage pages or rows for the successor of this head.
  [[nodiscard]] std::string new_space() const;
  // Removes the spaces that no head leads to, nor ever can. In both, a failure is only logged.
  void sweep();
  // Removes the spaces of a head that will not be published, but for those that are live.
  void discard(const Head& staged);

  // These four are for a shared backend. What the other nodes have done since the last head:
  struct News {
    std::set<RowName> changed;
    bool replaced = false;  // by a rotation or a restore; the new head may be unchecked
  };
  // Moves on to another node's head. With no authenticator, it checks nothing.
  Result<News> follow(const SharedBackend::State& newest, const Authenticator* authenticator);
  // What to publish with a rotation, so that the other nodes take its master key for the next one.
  // `current` has the master key that is being retired.
  Result<Writes> hand_over(const Header& next, const Authenticator& current) const;
  // From now on the store must descend from this head, whatever an older anchor says.
  void trust(Root root) { trusted_root_ = std::move(root); }
  [[nodiscard]] Root root() const {
    return {head_.generation, sha256(stored_head_), check_value_of(header_)};
  }

  // There is no trace of a store.
  [[nodiscard]] bool is_blank() const;
  // There is a head, and its header.
  [[nodiscard]] bool is_whole() const;
  [[nodiscard]] bool is_anchored() const { return anchored_; }
  [[nodiscard]] const Head& head() const { return head_; }
  [[nodiscard]] const std::string& stored_head() const { return stored_head_; }
  [[nodiscard]] const Header& header() const { return header_; }
  // Of generation 0 if there is none, or it is malformed.
  [[nodiscard]] AnchorRecord anchor_record() const;
  [[nodiscard]] Backend& backend() const { return *backend_; }
  [[nodiscard]] const Anchor& anchor() const { return *anchor_; }

 private:
  Result<> write_anchor(const AnchorRecord& record, const Authenticator& authenticator);
  Result<> store_anchor(std::string_view tagged, const Header& successor);
  [[nodiscard]] std::string tagged_anchor() const;
  [[nodiscard]] bool anchor_allows(const Header& successor) const;
  [[nodiscard]] Error refusal(std::string reason, std::string_view why) const;
  void remove_spaces(std::string_view from, std::string_view to);

  [[nodiscard]] Root anchored_root() const;
  [[nodiscard]] Root newest_known() const;
  [[nodiscard]] Result<> check_descent() const;
  [[nodiscard]] Result<> check_master_key(const Authenticator& authenticator) const;
  [[nodiscard]] Error not_descended(const Root& known, uint64_t found) const;
  [[nodiscard]] Error unknown_master_key() const;
  Result<> accept_handover(View& view, const Header& next, const Authenticator& authenticator);
  Result<> confirm_commit(const Result<bool>& committed, uint64_t generation,
                          const std::string& stored_head);

  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Anchor> anchor_;
  std::string stored_head_;
  std::string stored_anchor_;
  Head head_;
  Header header_;
  bool anchored_ = false;  // `stored_anchor_` is in force, and names `stored_head_`
  Root trusted_root_;
  Root seen_;  // the newest authentic head of this run: it outlasts a seal and a failing anchor
  std::set<std::string> refused_heads_;  // digests of this head's successors that lost a race
};

// Another node's commit came first.
Error head_moved();

}  // namespace pudica::store
