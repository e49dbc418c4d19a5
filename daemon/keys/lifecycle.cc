#include "keys/lifecycle.h"

#include <algorithm>

#include "keys/checks.h"
#include "keys/import_rules.h"
#include "keys/key_row.h"
#include "keys/pkcs11_names.h"
#include "keys/recovered.h"
#include "keys/row_kinds.h"
#include "shared/base/text.h"
#include "shared/key_types/table.h"
#include "signer/errors.h"
#include "signer/signer.h"
#include "store/replication/conflict_backoff.h"

namespace pudica::keys {
namespace {

using store::Kind;

// It follows the ID in the origin of a private key that has only ever been a session key.
constexpr std::string_view kSessionOrigin = " session";

// It does not name the holder, which may be outside the caller's grants.
Error label_taken(std::string_view label) {
  return {Category::kAlreadyExists, "LABEL_TAKEN",
          cat("another key has the label ", quote(label), "; choose another, or move the label")};
}

Error cannot_change_session_key(std::string_view id) {
  return {Category::kFailedPrecondition, "SESSION_KEY",
          cat("key ", quote(id), " is a session key, which cannot be changed; delete it instead")};
}

// A daemon that cannot see a key of a newer type may have given its label away. The label's row is
// then another key's, and must outlast any change to this one.
Result<KeyPointer> read_for_change(Catalog& catalog, std::string_view id) {
  KeyPointer key = PUDICA_TRY(catalog.by_id(id));
  if (!key || key->session_of || !key->has_newer_type()) return key;
  const Result<std::string> holder = catalog.id_for_label(key->label);
  if (!holder.ok() || *holder == key->id) return key;
  Key relabelled = *key;
  relabelled.label = cat(key->id, "@", key->uid);
  return std::make_shared<const Key>(std::move(relabelled));
}

// What an editor has done, as far as that needs consent.
std::optional<Action> action_between(const Key& before, const Key& after) {
  if (after.state == State::kEnabled) return Action::kUpdate;
  if (after.state == State::kDestroyed || after.destroy_time != before.destroy_time) {
    return Action::kDelete;
  }
  return std::nullopt;
}

}  // namespace

Error already_exists(std::string_view id) {
  return {Category::kAlreadyExists, "KEY_EXISTS",
          cat("key ", quote(id), " exists already; choose another ID")};
}

// Other nodes take no lock of ours, so a turn that one of them spoiled is taken again.
template <typename Work>
std::invoke_result_t<Work> Lifecycle::in_turn(const Work& work) {
  const std::lock_guard lock(mutex_);
  for (store::ConflictBackoff backoff;;) {
    caught_up_ = PUDICA_TRY(store_.catch_up());
    spends_approval_ = false;
    auto result = work();
    if (result.ok() || result.error().category != Category::kAborted) return result;
    // Otherwise only a rotation of the master key can have come between a read and its commit.
    if (!spends_approval_ && PUDICA_TRY(store_.catch_up()) == caught_up_) {
      return engine_error(PUDICA_WRONG_EPOCH);
    }
    PUDICA_TRY(backoff.wait());
  }
}

Result<> Lifecycle::commit(const Changes& changes, store::Room room) {
  spends_approval_ = std::ranges::count(changes, Kind::kApproval, &store::Change::kind) != 0;
  return store_.commit(changes, caught_up_, room);
}

Result<> Lifecycle::commit_stop(const Changes& changes, const std::string& id) {
  Result<> committed = commit(changes, store::Room::kReserve);
  if (committed.ok()) return {};
  Error error = committed.error();
  if (error.reason != "DISK_FULL" && error.reason != "STORE_REFUSED" &&
      error.reason != "ANCHOR_FAILED") {
    return error;
  }
  catalog_.hold(id);
  error.message = cat("key ", quote(id), " is stopped on this node only, until pudicad restarts, ",
                      "so do this again once the store takes changes: ", error.message);
  return error;
}

Result<KeyPointer> Lifecycle::find_earlier(const NewKey& request) {
  PUDICA_TRY(store_.catch_up());
  // The label is read first, so that a key made between the two reads is known by its ID.
  const std::string label = request.settings.label.value_or(request.id);
  const Result<KeyPointer> holder = catalog_.holder_of(label);
  KeyPointer key = PUDICA_TRY(catalog_.by_id(request.id));
  if (key) {
    if (!request.request_id.empty() && key->request_id == request.request_id) return key;
    Error error = already_exists(request.id);
    if (key->destroy_time != 0) error.message += ", or destroy the deleted key with --now";
    return error;
  }
  if (PUDICA_TRY(holder)) return label_taken(label);
  if (request.session) PUDICA_TRY(catalog_.session_keys().check_room(*request.session));
  return KeyPointer();
}

Result<Key> Lifecycle::add(const NewKey& request, std::string record, Provenance provenance,
                           int64_t now, const MayTake& may_take_key, const MayTake& may_take_claim,
                           const Consent& consent) {
  const std::string uid = random_bytes(16);
  Key key{.id = request.id,
          .uid = to_hex(uid),
          .label = request.id,
          .provenance = provenance,
          .pkcs11_id = uid,
          .create_time = now,
          .request_id = request.request_id};
  key.public_key = PUDICA_TRY(public_key_of_record(record));
  key.sealed = std::make_shared<SealedKey>(std::move(record));
  PUDICA_TRY(apply(request.settings, key));
  if (request.session) key.session_of = request.session->identity;

  return in_turn([&, as_requested = key]() -> Result<Key> {
    key = as_requested;
    if (const KeyPointer earlier = PUDICA_TRY(find_earlier(request))) return *earlier;
    PUDICA_TRY(claim_pkcs11_id(key, may_take_claim));
    Changes changes;
    if (request.recovery) {
      PUDICA_TRY(claim_recovery(store_, catalog_, *request.recovery, key, may_take_key, changes));
    }
    PUDICA_TRY(apply_history(store_, request, key, changes));
    PUDICA_TRY(settle_names(request.settings, {}, may_take_claim, consent, key, changes));
    if (!request.session) add_changes(nullptr, &key, changes);
    if (provenance != Provenance::kEngine || request.source)
      PUDICA_TRY(claim_origin(key, may_take_key, may_take_claim, changes));
    PUDICA_TRY(commit(changes));
    if (request.session) {
      PUDICA_TRY(catalog_.add_session_key(key, *request.session));
    } else {
      catalog_.session_keys().follow(key);
    }
    return key;
  });
}

Result<> Lifecycle::claim_origin(const Key& key, const MayTake& may_take_key,
                                 const MayTake& manages, Changes& changes) {
  const std::string name = "origin/" + fingerprint_of(key.public_key);
  const std::optional<store::Row> first = PUDICA_TRY(store_.get(Kind::kSetting, name));
  const store::Contents origin{key.session_of ? cat(key.id, kSessionOrigin) : key.id};
  if (!first) {
    changes.push_back({Kind::kSetting, name, store::Version{}, origin});
    return {};
  }
  // A session key has had no limits to escape, and programs bring the same one at every run.
  std::string_view first_id = first->contents.value;
  const bool was_never_stored = first_id.ends_with(kSessionOrigin);
  if (was_never_stored) first_id.remove_suffix(kSessionOrigin.size());
  if (was_never_stored ? manages(first_id) : may_take_key(first_id)) {
    if (was_never_stored && !key.session_of) {
      changes.push_back({Kind::kSetting, name, first->version, origin});
    }
    return {};
  }
  return Error{Category::kPermissionDenied, "ACCESS_DENIED",
               "this private key came in before under another ID; importing it again needs the "
               "roles manage and admin over that ID"};
}

// A CKA_ID is never refused, as that would tell of keys outside the caller's grants. Instead it is
// dated, and a search finds the oldest claim. Whoever manages a key may share its claim.
Result<> Lifecycle::claim_pkcs11_id(Key& key, const MayTake& may_take_claim) {
  key.pkcs11_claim = 0;
  if (to_hex(key.pkcs11_id) == key.uid) return {};
  key.pkcs11_claim = store_.summary().generation;
  return catalog_.by_pkcs11_id(key.pkcs11_id, may_take_claim, [&](const KeyPointer& oldest) {
    key.pkcs11_claim = oldest->pkcs11_claim;
    return false;
  });
}

Result<Key> Lifecycle::change(const KeyRef& ref, const Consent& consent, const Editor& editor) {
  return in_turn([&]() -> Result<Key> {
    const KeyPointer before = PUDICA_TRY(read_for_change(catalog_, ref.name));
    PUDICA_TRY(check_match(before.get(), ref));
    Key after = *before;
    after.state = State::kEnabled;
    Changes changes;
    PUDICA_TRY(editor(after, changes));
    const bool destroyed = after.state == State::kDestroyed;
    if (before->session_of) {
      if (!destroyed) return cannot_change_session_key(after.id);
      catalog_.session_keys().remove(after.id);
      return after;
    }
    if (const std::optional<Action> action = action_between(*before, after); action && consent) {
      PUDICA_TRY(consent(*before, *action, changes));
    }
    add_changes(before.get(), destroyed ? nullptr : &after, changes);
    PUDICA_TRY(after.state == State::kEnabled ? commit(changes) : commit_stop(changes, after.id));
    if (destroyed) return after;
    const State live = after.disabled ? State::kDisabled : State::kEnabled;
    after.state = after.destroy_time != 0 ? State::kDeleted : live;
    return after;
  });
}

// For a key to which `edit` has been applied. A CKA_LABEL is never refused: it is the key's label
// too if it can be, and yields if it lies outside the caller's grants.
Result<> Lifecycle::settle_names(const Edit& edit, const std::set<std::string>& earlier_labels,
                                 const MayTake& manages, const Consent& consent, Key& key,
                                 Changes& changes) {
  if (edit.pkcs11_label && !edit.label && check_label(*edit.pkcs11_label).ok() &&
      manages(*edit.pkcs11_label)) {
    const KeyPointer holder = PUDICA_TRY(catalog_.holder_of(*edit.pkcs11_label));
    bool gives_way = holder && holder->destroy_time != 0 && manages(holder->id);
    if (gives_way) {
      const Result<> taken = take_label(*holder, consent, changes);
      gives_way = taken.ok();
      if (!taken.ok() && taken.error().category != Category::kPermissionDenied)
        return taken.error();
    }
    if (gives_way || !holder) key.label = *edit.pkcs11_label;
  }
  drop_needless_names(key);

  std::set<std::string> yielding;
  for (const std::string& label : other_labels_of(key)) {
    const bool yields = earlier_labels.contains(label)
                            ? key.yielding_labels.contains(label)
                            : PUDICA_TRY(catalog_.label_yields(label, manages));
    if (yields) yielding.insert(label);
  }
  key.yielding_labels = std::move(yielding);
  return {};
}

Result<> Lifecycle::take_label(const Key& holder, const Consent& consent, Changes& changes) {
  if (consent) PUDICA_TRY(consent(holder, Action::kUpdate, changes));
  if (holder.state == State::kDamaged) return {};  // Only the label's own row can change.
  Key relabelled = holder;
  for (const std::string& label : {holder.id, cat(holder.id, "@", holder.uid)}) {
    if (PUDICA_TRY(catalog_.holder_of(label))) continue;
    relabelled.label = label;
    add_changes(&holder, &relabelled, changes);
    return {};
  }
  return label_taken(holder.label);
}

Result<Key> Lifecycle::update(const KeyRef& ref, const Edit& edit, const MayTake& may_take_label,
                              const MayTake& may_take_claim, const Consent& consent) {
  PUDICA_TRY(check_edit(edit));
  return change(ref, consent, [&](Key& key, Changes& changes) -> Result<> {
    PUDICA_TRY(check_not_deleted(key));
    if (edit.label && *edit.label != key.label) {
      const KeyPointer holder = PUDICA_TRY(catalog_.holder_of(*edit.label));
      if (holder && !may_take_label(holder->id)) return label_taken(*edit.label);
      if (holder) PUDICA_TRY(take_label(*holder, consent, changes));
    }
    const bool new_pkcs11_id = edit.pkcs11_id && *edit.pkcs11_id != key.pkcs11_id;
    const std::set<std::string> earlier_labels = other_labels_of(key);
    PUDICA_TRY(apply(edit, key));
    PUDICA_TRY(settle_names(edit, earlier_labels, may_take_claim, consent, key, changes));
    return new_pkcs11_id ? claim_pkcs11_id(key, may_take_claim) : Result<>();
  });
}

Result<Key> Lifecycle::set_disabled(const KeyRef& ref, bool disabled, const Consent& consent) {
  Result<Key> changed = change(ref, consent, [disabled](Key& key, Changes&) {
    key.disabled = disabled;
    if (disabled) key.state = State::kDisabled;
    return check_not_deleted(key);
  });
  if (changed.ok()) catalog_.release(ref.name);
  return changed;
}

Result<Key> Lifecycle::schedule_destruction(const KeyRef& ref, int64_t now,
                                            const Consent& consent) {
  return change(ref, consent, [&](Key& key, Changes&) -> Result<> {
    key.state = State::kDeleted;
    if (key.destroy_time != 0) return {};
    key.destroy_time = now + kGraceSeconds;
    key.grace_start = PUDICA_TRY(grace_clock_.upper_bound());
    return {};
  });
}

Result<Key> Lifecycle::restore(const KeyRef& ref, const Consent& consent) {
  Result<Key> restored = change(ref, consent, [](Key& key, Changes&) -> Result<> {
    key.destroy_time = 0;
    key.grace_start = 0;
    return {};
  });
  if (restored.ok()) catalog_.release(ref.name);
  return restored;
}

Result<Key> Lifecycle::destroy(const KeyRef& ref, const Consent& consent) {
  Result<Key> destroyed = change(ref, consent, [](Key& key, Changes&) -> Result<> {
    key.state = State::kDestroyed;
    return {};
  });
  // A damaged key's uid cannot be read, so a request that pins one cannot be honoured.
  if (destroyed.ok() || destroyed.error().category != Category::kDataLoss || !ref.uid.empty()) {
    return destroyed;
  }
  return in_turn([&]() -> Result<Key> {
    if (catalog_.by_id(ref.name).ok()) return destroyed;
    Changes changes{{row_kind_of(store_, ref.name), ref.name},
                    recall_of(ref.name, State::kDestroyed)};
    if (consent) PUDICA_TRY(consent({.id = ref.name}, Action::kDelete, changes));
    PUDICA_TRY(commit(changes, store::Room::kReserve));
    return Key{.id = ref.name, .state = State::kDestroyed};
  });
}

Result<std::vector<Lifecycle::Destruction>> Lifecycle::destroy_expired(Clock::time_point now) {
  if (store_.count(Kind::kDeletion) == 0) return std::vector<Destruction>();
  return in_turn([&]() -> Result<std::vector<Destruction>> {
    return destroy_due(PUDICA_TRY(grace_clock_.advance(now)));
  });
}

// For a key that an earlier release deleted, perhaps a moment ago on another node.
Result<> Lifecycle::begin_grace(const Key& key) {
  Key counted = key;
  counted.grace_start = PUDICA_TRY(grace_clock_.upper_bound());
  Changes changes;
  add_changes(&key, &counted, changes);
  return commit(changes, store::Room::kReserve);
}

// The rows are in the order of dates that may be wrong, so it goes round all of them.
Result<std::vector<Lifecycle::Destruction>> Lifecycle::destroy_due(uint64_t grace_now) {
  constexpr size_t kAtOnce = 16;
  const std::string after = std::exchange(last_deletion_, "");
  const std::vector<store::Row> rows = PUDICA_TRY(store_.list(Kind::kDeletion, after, kAtOnce));
  if (rows.size() == kAtOnce) last_deletion_ = rows.back().name;
  std::vector<Destruction> destroyed;
  for (const store::Row& row : rows) {
    const Result<KeyPointer> key =
        read_for_change(catalog_, row.name.substr(row.name.find('/') + 1));
    if (!key.ok() && key.error().category != Category::kDataLoss) break;
    // A damaged key stays for its operator to see; only its place in this queue goes.
    const bool due = key.ok() && *key && (*key)->destroy_time != 0;
    if (due && (*key)->grace_start == 0) {
      if (!begin_grace(**key).ok()) break;
      continue;
    }
    if (due && grace_now < (*key)->grace_start + kGraceSeconds) continue;
    Changes changes{{Kind::kDeletion, row.name, std::nullopt, std::nullopt}};
    if (due) add_changes(key->get(), nullptr, changes);
    const Result<> committed = commit(changes, store::Room::kReserve);
    const bool lost_race = !committed.ok() && committed.error().category == Category::kAborted;
    if (due && !lost_race) destroyed.push_back({**key, committed});
    if (committed.ok()) continue;
    if (destroyed.empty()) return committed.error();
    break;
  }
  return destroyed;
}

}  // namespace pudica::keys
