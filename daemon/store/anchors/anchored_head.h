// Keeps the head in the backend and the anchor outside it in step.
//
// A change commits a new head, then anchors it, and only then is acknowledged. Each head names the
// anchor that was in force when it was written, so a head that a crash left unanchored is known for
// the anchor's successor. Unsealing writes a new anchor, which voids any other such head.
// The anchor ends with the master key that such a head must have, so that whoever kept a key from
// before a rotation cannot make one.
//
// A head whose commit failed is a stray: it has its tag, so whoever read it in memory, in the log
// or on its way to etcd could still put it in place. Another successor, once anchored, voids it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "store/anchors/anchor.h"
#include "store/core/authenticator.h"
#include "store/core/backend.h"
#include "store/core/formats.h"

namespace pudica::store {

// Which heads an anchor admits depends on who else writes: see LocalHead and ReplicatedHead.
// For one thread at a time.
class AnchoredHead {
 public:
  AnchoredHead(std::unique_ptr<Backend> backend, std::unique_ptr<Anchor> anchor)
      : backend_(std::move(backend)), anchor_(std::move(anchor)) {}
  virtual ~AnchoredHead() = default;

  // Reads the head, the header and the anchor. Of what it finds, it refuses only a newer format.
  Result<> load();
  // Whether what was loaded is whole, and the newest there has been, as far as shows without a key.
  [[nodiscard]] Result<> check_freshness() const;
  // Completes that check: the tags of the head and the anchor, or of the head alone.
  [[nodiscard]] Result<> authenticate(const Authenticator& authenticator) const;
  [[nodiscard]] Result<> authenticate_head(const Authenticator& authenticator) const;
  // Whether the backend and the anchor still hold what was last put there.
  Result<bool> is_unchanged();

  // Where there is no anchor, writes one that a first head can follow.
  Result<> reserve_anchor(const std::string& store_id, const Authenticator& authenticator);
  // Commits `head`, `header` and the writes as the next generation. Anchor the last head first.
  virtual Result<> publish(Head head, Header header, Writes writes,
                           const Authenticator& authenticator);
  virtual Result<> anchor_head(const Authenticator& authenticator);
  // Call it before publish(), so that there is one stray at most. It does nothing if there is none.
  virtual Result<> void_stray_head(const Authenticator& authenticator);
  // After publish() has failed: voids what it left, or else adds to `failure` that it may yet hold.
  Error retract(Error failure, const Authenticator& authenticator);
  // What to publish with a rotation, so that any other nodes take its master key for the next one.
  // `current` has the master key that is being retired.
  virtual Result<Writes> hand_over(const Header& next, const Authenticator& current) const = 0;

  // A name under which to stage pages or rows for the successor of this head.
  [[nodiscard]] std::string new_space() const;
  // Removes the spaces that no head leads to, nor ever can. In both, a failure is only logged.
  void sweep();
  // Removes the spaces of a head that will not be published, but for those that are live.
  void discard(const Head& staged);

  // There is no trace of a store.
  [[nodiscard]] bool is_blank() const;
  // There is a head, and its header.
  [[nodiscard]] bool is_whole() const;
  [[nodiscard]] bool is_anchored() const { return anchored_; }
  [[nodiscard]] const std::string& stray_head() const { return stray_head_; }
  [[nodiscard]] const Head& head() const { return head_; }
  [[nodiscard]] const std::string& stored_head() const { return stored_head_; }
  [[nodiscard]] const Header& header() const { return header_; }
  // Of generation 0 if there is none, or it is malformed.
  [[nodiscard]] AnchorRecord anchor_record() const;
  [[nodiscard]] Backend& backend() const { return *backend_; }
  [[nodiscard]] const Anchor& anchor() const { return *anchor_; }

 protected:
  static constexpr std::string_view kRestoreAdvice =
      "; put the newest database back, or go back in time on purpose with `pudica restore --force`";

  // Takes this head for the current one, which is then not anchored.
  void advance(std::string stored_head, Head head, Header header);
  void forget_stray_head() { stray_head_.clear(); }
  Result<> store_anchor(std::string_view tagged, const Header& successor);
  [[nodiscard]] const std::string& stored_anchor() const { return stored_anchor_; }
  [[nodiscard]] std::string tagged_anchor() const;
  [[nodiscard]] bool anchor_allows(const Header& successor) const;

  // For messages.
  [[nodiscard]] std::string its_anchor() const;
  [[nodiscard]] Error refusal(std::string reason, std::string_view why) const;
  [[nodiscard]] Error foreign_anchor() const;

 private:
  // The newest that the store is known to have had, whatever the backend says; or 0.
  [[nodiscard]] virtual uint64_t known_generation() const = 0;
  // The end of check_freshness(), for a head that is whole.
  [[nodiscard]] virtual Result<> check_anchor() const = 0;
  // The end of authenticate(), for a head that is authentic.
  [[nodiscard]] virtual Result<> authenticate_anchor(const Authenticator& authenticator) const = 0;
  // Makes the writes, which hold `next_head`. Success means that it is known to have landed.
  virtual Result<> commit(uint64_t generation, const std::string& next_head, Writes writes) = 0;
  // What a new space's name starts with. Unless that is empty, sweep() spares all from there on.
  [[nodiscard]] virtual std::string space_prefix() const = 0;

  Result<> write_anchor(const AnchorRecord& record, const Authenticator& authenticator);
  void remove_spaces(std::string_view from, std::string_view to);

  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Anchor> anchor_;
  std::string stored_head_;
  std::string stored_anchor_;
  std::string stray_head_;  // or empty
  Head head_;
  Header header_;
  bool anchored_ = false;  // `stored_anchor_` is in force, and names `stored_head_`
};

}  // namespace pudica::store
