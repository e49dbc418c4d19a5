// Finds keys. Those in use are cached, so that signing touches neither the disk nor the tree.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "keys/key.h"
#include "keys/session_keys.h"
#include "shared/base/lru_cache.h"
#include "store/store.h"

namespace pudica::keys {

// Safe to call from any thread. Only sealed(), cached() and check_standing() never wait for the
// store.
class Catalog {
 public:
  // It listens to the store, so make it before other threads use that.
  explicit Catalog(store::Store& store);

  [[nodiscard]] bool sealed() const { return sealed_; }

  SessionKeys& session_keys() { return session_keys_; }
  // Its ID must be free. Fails if the master key that sealed it is no longer in use.
  Result<> add_session_key(const Key& key, const SessionClient& client);

  // A stored key or a session key. Null if there is no such key.
  Result<KeyPointer> by_id(std::string_view id);

  // The ID that a label names, or "". If that key was damaged and then destroyed, the label is
  // left behind: check that the key has it.
  Result<std::string> id_for_label(std::string_view label);

  // The key that has this label, which may be a damaged one, or null.
  Result<KeyPointer> holder_of(const std::string& label);

  // Whether a CKA_LABEL lies outside the grants of a caller who sets it, who manages neither the
  // label as if it were an ID nor the key that has it.
  Result<bool> label_yields(const std::string& label, const MayTake& manages);

  // Drops a row from the cache. The store does this at each change.
  void forget(store::Kind kind, std::string_view name);

  // nullopt if the answer is not at hand; null if it is known that there is no such key.
  std::optional<KeyPointer> cached(const KeyRef& ref);

  // Up to `limit` keys whose IDs start with `prefix` and follow `after`, damaged ones included.
  Result<std::vector<Key>> list(std::string_view prefix, std::string_view after, size_t limit);

  // Gives `visit` the keys with this CKA_ID whose IDs are `wanted`, by their claims and then their
  // IDs, until it returns false.
  using Visit = std::function<bool(const KeyPointer&)>;
  Result<> by_pkcs11_id(std::string_view pkcs11_id, const MayTake& wanted, const Visit& visit);
  // The same, by their IDs, for the names in keys/pkcs11_names.h.
  Result<> by_other_label(const std::string& label, const MayTake& wanted, const Visit& visit);
  Result<> by_other_pkcs11_id(const std::string& pkcs11_id, const MayTake& wanted,
                              const Visit& visit);

  // Fails if a key from this catalog has been disabled or deleted since, or may have been for
  // longer than a node that is cut off may sign.
  [[nodiscard]] Result<> check_standing(const Key& key) const;

  // Stops a key in this process alone, for when the store has no room to say so. It is shown as
  // disabled until release(), or until any node has stored that it is stopped.
  void hold(const std::string& id);
  void release(const std::string& id);
  size_t held_keys();

 private:
  static constexpr size_t kKeyCacheBytes = size_t{32} << 20;
  static constexpr size_t kCachedLabels = 16384;

  // A key that another node has just made must work here before word of it has come.
  [[nodiscard]] bool caches_absence() const { return !store_.is_shared(); }
  // Lets go of the lock, and returns `changes_`.
  Result<uint64_t> begin_read(std::unique_lock<std::mutex>& lock);
  void forget_all();
  std::shared_ptr<const std::atomic<State>> recall_for(std::string_view id);
  void recall(std::string_view id, State state, bool is_stored);
  Result<Key> read_key(const store::Row& row);
  // `visit` gets each row's name too: a row outlasts a key that was damaged and then destroyed.
  Result<> walk_index(store::Kind kind, const std::string& prefix, const MayTake& wanted,
                      const std::function<bool(const KeyPointer&, std::string_view)>& visit);

  store::Store& store_;
  SessionKeys session_keys_;
  uint64_t epoch_ = 0;  // of the master key that sealed those
  std::atomic<bool> sealed_{true};
  std::mutex mutex_;
  uint64_t changes_ = 0;  // A row that was read while this moved may be stale, and is not cached.
  LruCache<KeyPointer> keys_{kKeyCacheBytes};
  LruCache<std::string> labels_{kCachedLabels};
  // By ID. All copies of a key share one, in the cache or not.
  std::unordered_map<std::string, std::weak_ptr<std::atomic<State>>> recalls_;
  size_t prune_at_ = 0;
  std::set<std::string> held_;
};

Error not_found(const KeyRef& ref);

// Fails unless `key`, which may be null, is the one that `ref` means.
Result<> check_match(const Key* key, const KeyRef& ref);

}  // namespace pudica::keys
