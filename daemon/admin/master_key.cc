#include "admin/master_key.h"

#include <unistd.h>

#include <cstring>

#include "admin/slot_changes.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "unseal/open_header.h"

namespace pudica::admin {
namespace {

bool holds_key_of(const HelperState& helper, const store::Header& header) {
  return !helper.sealed && helper.store_id == header.store_id &&
         std::memcmp(&helper.master, &header.master, sizeof header.master) == 0;
}

}  // namespace

MasterKey::MasterKey(store::Store& store, Helper& helper, Signer& signer, Record record)
    : store_(store),
      helper_(helper),
      signer_(signer),
      holder_(signer),
      record_(std::move(record)) {}

MasterKey::~MasterKey() { store_.release(); }

Result<MasterKey::State> MasterKey::state() {
  // Another node may have made the store, or changed its slots or its master key.
  if (store_.is_shared() && store_.catch_up().ok()) (void)resume();
  const HelperState helper = PUDICA_TRY(helper_.state());
  return State{store_.header().bytes, helper.sealed || !store_.summary().unsealed,
               helper.protection.master_key == MasterKeyHome::kDebugRegisters};
}

Result<> MasterKey::resume() {
  // Whoever holds the lock is bringing the two into step already.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return {};
  const HelperState helper = PUDICA_TRY(helper_.state());
  const store::Header header = store_.header();
  const bool unsealed = store_.summary().unsealed;

  if (holds_key_of(helper, header)) {
    helper_.expect(header.master);
    if (unsealed) return {};
    signer_.forget_lost_keys();
    PUDICA_TRY(store_.unseal(holder_, header.master));
    record_offline_events();
    return record({"unseal", geteuid(), "the helper had kept the master key"}, {});
  }
  if (unsealed) {
    store_.seal();
    (void)record({"seal", geteuid(), "the helper has lost the master key"}, {});
  }
  if (!helper.sealed && helper.store_id == header.store_id) {
    // A rotation was cut off just before the registers switched, or a backup was restored.
    log_warning("wiping a master key of another epoch of this store; run `pudica unseal`");
    return record({"seal", geteuid(), "the store has another master key"}, helper_.wipe());
  }
  return {};
}

Result<> MasterKey::follow_helper() {
  const HelperState helper = PUDICA_TRY(helper_.state());
  const bool is_due = store_.summary().unsealed ? !holds_key_of(helper, store_.header())
                                                : !helper.sealed && store_.is_shared();
  return is_due ? resume() : Result<>();
}

Result<> MasterKey::unseal(uint32_t uid, const UnsealRequest& request) {
  const std::lock_guard lock(mutex_);
  const Result<> outcome = take_key(request);
  if (outcome.ok()) record_offline_events();
  if (request.new_header.empty()) {
    return record({"unseal", uid, unseal::describe_opening(request.opening)}, outcome);
  }
  std::string detail = cat("store ", to_hex(store_.summary().store_id));
  if (unseal::has_split_slot(unseal::list_slots(request.new_header))) {
    detail += cat(", ", slots_only_in(request.new_header, ""));
  }
  return record({"init", uid, detail}, outcome);
}

Result<> MasterKey::take_key(const UnsealRequest& request) {
  const bool is_new = !request.new_header.empty();
  const std::optional<store::Header> header =
      store::decode_header(is_new ? request.new_header : store_.header().bytes);
  if (!header) {
    return Error{Category::kFailedPrecondition, "NOT_INITIALIZED",
                 "the store is not initialised; run `pudica init`"};
  }
  if (request.key_page.valid() && PUDICA_TRY(helper_.state()).sealed) {
    PUDICA_TRY(helper_.load(request.key_page.get(), header->store_id, header->master));
  }
  if (!holds_key_of(PUDICA_TRY(helper_.state()), *header)) {
    return Error{Category::kFailedPrecondition, "WRONG_MASTER_KEY",
                 "the helper does not hold this store's master key; see `pudica status`"};
  }
  helper_.expect(header->master);
  signer_.forget_lost_keys();
  Result<> outcome =
      is_new ? store_.initialize(*header, holder_) : store_.unseal(holder_, header->master);
  if (!outcome.ok() && !store_.summary().unsealed) PUDICA_TRY(helper_.wipe());
  return outcome;
}

Result<> MasterKey::seal(uint32_t uid) {
  const std::lock_guard lock(mutex_);
  // Nothing may stand in the way of sealing, not even the audit log.
  if (store_.summary().unsealed) (void)record({"seal", uid}, {});
  store_.seal();
  return helper_.wipe();
}

Result<> MasterKey::change_header(uint32_t uid, const HeaderChange& change,
                                  const Progress& progress) {
  const std::lock_guard lock(mutex_);
  // If this fails, so does the change.
  (void)store_.catch_up();
  const store::Header before = store_.header();
  const std::string_view after = store::without_tag(change.tagged_header);
  const bool rotates = !change.next_master.empty();

  const Result<std::string> slot = consenting_slot(before, after, change.consent);
  Result<> outcome = !slot.ok() ? slot.error()
                     : rotates  ? rotate(change, progress)
                                : store_.change_header(change.tagged_header);

  const std::string with = slot.ok() && !slot->empty()
                               ? cat(", with ", unseal::describe_opening({*slot, change.shares}))
                               : "";
  const std::string added = slots_only_in(after, before.bytes);
  const std::string removed = slots_only_in(before.bytes, after);
  if (!added.empty()) (void)record({"slot-add", uid, added + with}, outcome);
  if (!removed.empty() || (added.empty() && !rotates)) {
    (void)record({"slot-remove", uid, removed + with}, outcome);
  }
  if (!rotates) return outcome;
  return record({"rotate", uid, cat("epoch ", store_.summary().master.epoch, with)}, outcome);
}

Result<> MasterKey::rotate(const HeaderChange& change, const Progress& progress) {
  // An older kernel module would call such a key damaged.
  if (store_.count(store::Kind::kNewerKey) > 0) {
    PUDICA_TRY(signer_.require(PUDICA_KNOWS_MORE_CURVES));
  }
  Result<> outcome = store_.rotate(
      change.tagged_header, change.next_master,
      [&] { return helper_.switch_master_key(change.next_master); }, progress);
  if (!store_.summary().unsealed) PUDICA_TRY(helper_.wipe());
  return outcome;
}

Result<> MasterKey::record_wrong_secret(uint32_t uid) {
  return record_({"unseal", uid, "the secret opened no slot", "WRONG_SECRET"});
}

Result<> MasterKey::refuse_stranger(uint32_t uid) {
  return record({"control", uid}, Error{Category::kPermissionDenied, "NOT_OWNER",
                                        "run this as root or as the daemon's user"});
}

// They stay in the store until they are in the log, so a failure here only delays them.
void MasterKey::record_offline_events() {
  const Result<> drained = store_.drain_events([&](const store::Event& event) {
    log_warning(cat("`", event.action, "` was run on this store: ", event.detail));
    return record_({event.action, event.uid, event.detail});
  });
  if (!drained.ok()) log_warning(drained.error().message);
}

Result<> MasterKey::record(CustodyEvent event, Result<> outcome) {
  if (!outcome.ok()) event.refusal = outcome.error().reason;
  if (const Result<> recorded = record_(event); !recorded.ok()) {
    log_error(cat("`", event.action, "` is not in the audit log: ", recorded.error().message));
  }
  return outcome;
}

}  // namespace pudica::admin
