#include "keys/catalog.h"

#include "keys/checks.h"
#include "keys/key_row.h"
#include "keys/pkcs11_names.h"
#include "keys/row_kinds.h"
#include "shared/base/text.h"
#include "signer/errors.h"
#include "signer/signer.h"

namespace pudica::keys {
namespace {

using store::Kind;

size_t bytes_held_by(const Key* key) {
  constexpr size_t kOverhead = 1024;
  if (key == nullptr) return kOverhead;
  size_t bytes = kOverhead + key->sealed->record.size() + 2 * key->public_key.der.size();
  for (const std::string& certificate : key->chain) bytes += certificate.size();
  for (const std::string& label : other_labels_of(*key)) bytes += label.size();
  for (const std::string& id : other_pkcs11_ids_of(*key)) bytes += id.size();
  return bytes;
}

}  // namespace

Catalog::Catalog(store::Store& store) : store_(store) {
  const auto changed = [this](Kind kind, std::string_view name) {
    // Another node cannot know that a session key has the ID, and a stored key comes first.
    if (is_key(kind)) session_keys_.displace(name);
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
  if (!is_key(kind) && kind != Kind::kLabel) return;
  const std::lock_guard lock(mutex_);
  ++changes_;
  is_key(kind) ? keys_.erase(name) : labels_.erase(name);
}

void Catalog::forget_all() {
  const std::lock_guard lock(mutex_);
  ++changes_;
  keys_.clear();
  labels_.clear();
  const store::Summary summary = store_.summary();
  sealed_ = !summary.unsealed;
  if (sealed_ || epoch_ != summary.master.epoch) session_keys_.clear();
  epoch_ = summary.master.epoch;
}

Result<> Catalog::add_session_key(const Key& key, const SessionClient& client) {
  pudica_record_header header{};
  key.sealed->record.copy(reinterpret_cast<char*>(&header), sizeof header);
  const std::lock_guard lock(mutex_);  // So forget_all() has either run, or will see the key.
  if (sealed_) return sealed_error();
  if (header.epoch != epoch_) return engine_error(PUDICA_WRONG_EPOCH);
  return session_keys_.add(key, client);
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
  Signer::Gathering::let_go();
  PUDICA_TRY(store_.catch_up());
  const std::lock_guard again(mutex_);
  return changes_;
}

Result<KeyPointer> Catalog::by_id(std::string_view id) {
  std::unique_lock lock(mutex_);
  const KeyPointer* known = keys_.find(id);
  if (known != nullptr && *known) return *known;
  if (KeyPointer key = session_keys_.find(id); key || known != nullptr) return key;
  const uint64_t changes = PUDICA_TRY(begin_read(lock));
  auto recall = recall_for(id);  // Before the row is read, so that no recall falls in between.
  const std::optional<store::Row> row = PUDICA_TRY(get_key_row(store_, id));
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

Result<KeyPointer> Catalog::holder_of(const std::string& label) {
  if (!check_label(label).ok()) return KeyPointer();
  const std::string id = PUDICA_TRY(id_for_label(label));
  if (id.empty()) return KeyPointer();
  const Result<KeyPointer> read = by_id(id);
  if (!read.ok() && read.error().category == Category::kDataLoss) {
    return std::make_shared<const Key>(Key{.id = id, .state = State::kDamaged});
  }
  const KeyPointer key = PUDICA_TRY(read);
  return key && key->label == label ? key : KeyPointer();
}

Result<bool> Catalog::label_yields(const std::string& label, const MayTake& manages) {
  if (manages(label)) return false;
  const KeyPointer holder = PUDICA_TRY(holder_of(label));
  return !holder || !manages(holder->id);
}

std::optional<KeyPointer> Catalog::cached(const KeyRef& ref) {
  const std::lock_guard lock(mutex_);
  const std::string* id = ref.by_label ? labels_.find(ref.name) : &ref.name;
  if (id == nullptr) return std::nullopt;
  if (id->empty()) return KeyPointer();
  const KeyPointer* key = keys_.find(*id);
  if (key != nullptr && *key) return *key;
  if (KeyPointer in_session = session_keys_.find(*id); in_session || key != nullptr) {
    return in_session;
  }
  return std::nullopt;
}

Result<std::vector<Key>> Catalog::list(std::string_view prefix, std::string_view after,
                                       size_t limit) {
  std::vector<Key> keys;
  for (const store::Row& row : PUDICA_TRY(list_key_rows(store_, prefix, after, limit))) {
    Result<Key> key = read_key(row);
    keys.push_back(key.ok() ? *std::move(key) : Key{.id = row.name, .state = State::kDamaged});
  }
  return keys;
}

Result<> Catalog::walk_index(
    Kind kind, const std::string& prefix, const MayTake& wanted,
    const std::function<bool(const KeyPointer&, std::string_view)>& visit) {
  constexpr size_t kMostAtOnce = 256;
  std::string after;
  // Nearly every name has one key.
  for (size_t at_once = 4;; at_once = std::min(2 * at_once, kMostAtOnce)) {
    const auto rows = PUDICA_TRY(rows_with_prefix(store_, kind, prefix, after, at_once));
    for (const store::Row& row : rows) {
      after = row.name;
      const std::string id = row.name.substr(row.name.rfind('/') + 1);
      if (!wanted(id)) continue;
      const KeyPointer key = PUDICA_TRY(by_id(id));
      if (key && !visit(key, row.name)) return {};
    }
    if (rows.size() < at_once) return {};
  }
}

Result<> Catalog::by_pkcs11_id(std::string_view pkcs11_id, const MayTake& wanted,
                               const Visit& visit) {
  return walk_index(Kind::kPkcs11Id, pkcs11_id_prefix(pkcs11_id), wanted,
                    [&](const KeyPointer& key, std::string_view row) {
                      return pkcs11_id_row(*key) != row || visit(key);
                    });
}

Result<> Catalog::by_other_label(const std::string& label, const MayTake& wanted,
                                 const Visit& visit) {
  return walk_index(Kind::kPkcs11Name, other_label_prefix(label), wanted,
                    [&](const KeyPointer& key, std::string_view /*row*/) {
                      return !other_labels_of(*key).contains(label) || visit(key);
                    });
}

Result<> Catalog::by_other_pkcs11_id(const std::string& pkcs11_id, const MayTake& wanted,
                                     const Visit& visit) {
  return walk_index(Kind::kPkcs11Name, other_pkcs11_id_prefix(pkcs11_id), wanted,
                    [&](const KeyPointer& key, std::string_view /*row*/) {
                      return !other_pkcs11_ids_of(*key).contains(pkcs11_id) || visit(key);
                    });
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
