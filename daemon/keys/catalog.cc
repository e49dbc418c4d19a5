#include "keys/catalog.h"

#include "keys/key_row.h"
#include "shared/base/text.h"
#include "signer/signer.h"

namespace pudica::keys {
namespace {

using store::Kind;

size_t bytes_held_by(const Key* key) {
  constexpr size_t kOverhead = 1024;
  if (key == nullptr) return kOverhead;
  size_t bytes = kOverhead + key->sealed->record.size() + 2 * key->public_key.der.size();
  for (const std::string& certificate : key->chain) bytes += certificate.size();
  return bytes;
}

// A name that sorts just below every ASCII name that starts with `prefix`.
std::string just_below(std::string_view prefix) {
  std::string name(prefix);
  if (name.empty()) return name;
  --name.back();
  return name + '\x7f';
}

}  // namespace

Catalog::Catalog(store::Store& store) : store_(store) {
  const auto changed = [this](Kind kind, std::string_view name) {
    if (kind != Kind::kRecall) {
      forget(kind, name);
      return;
    }
    const auto [id, state] = parse_recall(name);
    recall(id, state, true);
  };
  store_.listen({.changed = changed, .reset = [this] { forget_all(); }});
  forget_all();
}

void Catalog::forget(Kind kind, std::string_view name) {
  if (kind != Kind::kKey && kind != Kind::kLabel) return;
  const std::lock_guard lock(mutex_);
  ++changes_;
  kind == Kind::kKey ? keys_.erase(name) : labels_.erase(name);
}

void Catalog::forget_all() {
  const std::lock_guard lock(mutex_);
  ++changes_;
  keys_.clear();
  labels_.clear();
  sealed_ = !store_.summary().unsealed;
}

std::shared_ptr<const std::atomic<State>> Catalog::recall_for(std::string_view id) {
  const std::lock_guard lock(mutex_);
  if (recalls_.size() > prune_at_) {
    std::erase_if(recalls_, [](const auto& named) { return named.second.expired(); });
    prune_at_ = 2 * recalls_.size() + 1024;
  }
  std::weak_ptr<std::atomic<State>>& known = recalls_[std::string(id)];
  std::shared_ptr<std::atomic<State>> shared = known.lock();
  if (!shared) known = shared = std::make_shared<std::atomic<State>>(State::kEnabled);
  return shared;
}

void Catalog::hold(const std::string& id) { recall(id, State::kDisabled, false); }

void Catalog::release(const std::string& id) {
  const std::lock_guard lock(mutex_);
  if (held_.erase(id) == 0) return;
  ++changes_;
  keys_.erase(id);
}

size_t Catalog::held_keys() {
  const std::lock_guard lock(mutex_);
  return held_.size();
}

Result<Key> Catalog::read_key(const store::Row& row) {
  Key key = PUDICA_TRY(key_of_row(row));
  const std::lock_guard lock(mutex_);
  if (key.state == State::kEnabled && held_.contains(key.id)) key.state = State::kDisabled;
  return key;
}

void Catalog::recall(std::string_view id, State state, bool is_stored) {
  const std::lock_guard lock(mutex_);
  if (is_stored) {
    held_.erase(std::string(id));
  } else {
    held_.emplace(id);
  }
  ++changes_;
  keys_.erase(id);
  const auto named = recalls_.extract(std::string(id));
  if (const auto shared = named ? named.mapped().lock() : nullptr) *shared = state;
}

Result<> Catalog::check_standing(const Key& key) const {
  const State state = *key.recall;
  if (state == State::kEnabled) return store_.check_liveness();
  if (state == State::kDestroyed) return not_found({key.id});
  const bool disabled = state == State::kDisabled;
  return Error{Category::kFailedPrecondition, disabled ? "KEY_DISABLED" : "KEY_DELETED",
               cat("key ", quote(key.id), " was ", disabled ? "disabled" : "deleted",
                   " while the request waited; see `pudica key show ", key.id, "`")};
}

// News of the very row that is wanted must come before the count, or that row would not be cached.
Result<uint64_t> Catalog::begin_read(std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  PUDICA_TRY(store_.catch_up());
  const std::lock_guard again(mutex_);
  return changes_;
}

Result<KeyPointer> Catalog::by_id(std::string_view id) {
  std::unique_lock lock(mutex_);
  if (const KeyPointer* known = keys_.find(id)) return *known;
  const uint64_t changes = PUDICA_TRY(begin_read(lock));
  auto recall = recall_for(id);  // Before the row is read, so that no recall falls in between.
  const std::optional<store::Row> row = PUDICA_TRY(store_.get(Kind::kKey, id));
  KeyPointer key;
  if (row) {
    Key read = PUDICA_TRY(read_key(*row));
    read.recall = std::move(recall);
    key = std::make_shared<const Key>(std::move(read));
  }

  lock.lock();
  if (changes == changes_ && (row || caches_absence()))
    keys_.put(id, key, bytes_held_by(key.get()));
  return key;
}

Result<std::string> Catalog::id_for_label(std::string_view label) {
  std::unique_lock lock(mutex_);
  if (const std::string* known = labels_.find(label)) return *known;
  const uint64_t changes = PUDICA_TRY(begin_read(lock));
  const std::optional<store::Row> row = PUDICA_TRY(store_.get(Kind::kLabel, label));
  std::string id = row ? row->contents.value : "";

  lock.lock();
  if (changes == changes_ && (row || caches_absence())) labels_.put(label, id);
  return id;
}

std::optional<KeyPointer> Catalog::cached(const KeyRef& ref) {
  const std::lock_guard lock(mutex_);
  const std::string* id = ref.by_label ? labels_.find(ref.name) : &ref.name;
  if (id == nullptr) return std::nullopt;
  if (id->empty()) return KeyPointer();
  const KeyPointer* key = keys_.find(*id);
  return key != nullptr ? std::optional(*key) : std::nullopt;
}

Result<std::vector<Key>> Catalog::list(std::string_view prefix, std::string_view after,
                                       size_t limit) {
  const std::string start = std::max(just_below(prefix), std::string(after));
  const std::vector<store::Row> rows = PUDICA_TRY(store_.list(Kind::kKey, start, limit));
  std::vector<Key> keys;
  for (const store::Row& row : rows) {
    if (!row.name.starts_with(prefix)) break;
    Result<Key> key = read_key(row);
    keys.push_back(key.ok() ? *std::move(key) : Key{.id = row.name, .state = State::kDamaged});
  }
  return keys;
}

Result<> Catalog::by_pkcs11_id(std::string_view pkcs11_id,
                               const std::function<bool(std::string_view)>& wanted,
                               const std::function<bool(const KeyPointer&)>& visit) {
  constexpr size_t kMostAtOnce = 256;
  const std::string prefix = pkcs11_id_prefix(pkcs11_id);
  std::string after = prefix;
  // Nearly every CKA_ID has one key.
  for (size_t at_once = 4;; at_once = std::min(2 * at_once, kMostAtOnce)) {
    const auto rows = PUDICA_TRY(store_.list(Kind::kPkcs11Id, after, at_once));
    for (const store::Row& row : rows) {
      if (!row.name.starts_with(prefix)) return {};
      after = row.name;
      const std::string id = row.name.substr(row.name.rfind('/') + 1);
      if (!wanted(id)) continue;
      const KeyPointer key = PUDICA_TRY(by_id(id));
      if (key && pkcs11_id_row(*key) == row.name && !visit(key)) return {};
    }
    if (rows.size() < at_once) return {};
  }
}

Error not_found(const KeyRef& ref) {
  return {Category::kNotFound, "KEY_NOT_FOUND",
          cat("there is no key ", ref.by_label ? "with the label " : "", quote(ref.name),
              "; `pudica key list` shows the keys")};
}

Result<> check_match(const Key* key, const KeyRef& ref) {
  if (key == nullptr || (ref.by_label && key->label != ref.name)) return not_found(ref);
  if (ref.uid.empty() || ref.uid == key->uid) return {};
  return Error{Category::kFailedPrecondition, "UID_MISMATCH",
               cat(quote(ref.name), " now names another key than the one with the uid ",
                   quote(ref.uid), "; look it up again")};
}

}  // namespace pudica::keys
