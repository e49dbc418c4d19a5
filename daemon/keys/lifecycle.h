// Every change to a key, from its first row to its destruction. Each is one commit.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "keys/catalog.h"
#include "keys/grace_clock.h"
#include "keys/key.h"

namespace pudica::keys {

// Safe to call from any thread but a signing worker. A KeyRef here names a key by its ID.
class Lifecycle {
 public:
  static constexpr int64_t kGraceSeconds = int64_t{7} * 24 * 60 * 60;

  Lifecycle(store::Store& store, Catalog& catalog) : store_(store), catalog_(catalog) {}

  // The key that this same request made earlier, or null if its ID and label are free.
  Result<KeyPointer> find_earlier(const NewKey& request);

  // Makes a sealed record a new key, unless find_earlier() has an answer by now.
  // An envelope passes through RAM and may name no ID, so whoever reads one could import it as
  // their own. A key that came in one therefore stays tied to its first ID, even once it is
  // destroyed. So does the copy of a session key.
  Result<Key> add(const NewKey& request, std::string record, Provenance provenance, int64_t now,
                  const MayTake& may_take_key, const MayTake& may_take_claim,
                  const Consent& consent = {});

  Result<Key> update(const KeyRef& ref, const Edit& edit, const MayTake& may_take_label,
                     const MayTake& may_take_claim, const Consent& consent = {});
  // Disabling asks for no consent.
  Result<Key> set_disabled(const KeyRef& ref, bool disabled, const Consent& consent = {});
  // `now` only dates the destruction for people.
  Result<Key> schedule_destruction(const KeyRef& ref, int64_t now, const Consent& consent = {});
  Result<Key> restore(const KeyRef& ref, const Consent& consent = {});
  // It takes a damaged key too, and is the only change that a session key takes.
  Result<Key> destroy(const KeyRef& ref, const Consent& consent = {});

  struct Destruction {
    Key key;
    Result<> outcome;  // of its commit; only the last can have failed
  };
  // Destroys some of the keys whose grace period is over. Grace periods pass between calls.
  Result<std::vector<Destruction>> destroy_expired(Clock::time_point now);

 private:
  using Changes = std::vector<store::Change>;
  // Edits a copy of the key, and may add changes to other keys. To stop the key, it sets `state`.
  using Editor = std::function<Result<>(Key&, Changes&)>;

  // Runs `work`, which reads keys and commits once, with no other change in between.
  template <typename Work>
  std::invoke_result_t<Work> in_turn(const Work& work);
  Result<> commit(const Changes& changes, store::Room room = store::Room::kFree);
  // Commits changes that take this key out of use. With no room for them, it stops the key here.
  Result<> commit_stop(const Changes& changes, const std::string& id);
  Result<> begin_grace(const Key& key);
  Result<std::vector<Destruction>> destroy_due(uint64_t grace_now);
  Result<Key> change(const KeyRef& ref, const Consent& consent, const Editor& editor);
  Result<> claim_origin(const Key& key, const MayTake& may_take_key, const MayTake& manages,
                        Changes& changes);
  Result<> claim_pkcs11_id(Key& key, const MayTake& may_take_claim);
  Result<> settle_names(const Edit& edit, const std::set<std::string>& earlier_labels,
                        const MayTake& manages, const Consent& consent, Key& key, Changes& changes);
  Result<> take_label(const Key& holder, const Consent& consent, Changes& changes);

  store::Store& store_;
  Catalog& catalog_;
  GraceClock grace_clock_{store_};
  std::string last_deletion_;     // where destroy_due() goes on
  std::mutex mutex_;              // One change at a time keeps labels unique.
  uint64_t caught_up_ = 0;        // with the other nodes, when this turn began
  bool spends_approval_ = false;  // in this turn's commit
};

Error already_exists(std::string_view id);

}  // namespace pudica::keys
