#include "policy/guarded_keys.h"

#include <algorithm>
#include <utility>

#include "keys/import_rules.h"
#include "keys/key_row.h"
#include "shared/base/text.h"

namespace pudica::policy {
namespace {

using store::Kind;

// A reminder's name says all, so it holds even if its row is damaged.
std::string reminder_name(const keys::Key& key) {
  return cat(key.id, "/", keys::fingerprint_of(key.public_key));
}

store::Change reminder_row(const std::string& name) {
  return {Kind::kGuardedKey, name, std::nullopt, store::Contents{}};
}

}  // namespace

GuardedKeys::GuardedKeys(store::Store& store, keys::Catalog& catalog,
                         const CallerResolver& resolver)
    : store_(store), catalog_(catalog), resolver_(resolver) {
  store_.listen({.changed = std::bind_front(&GuardedKeys::note_change, this), .reset = [this] {
                   const std::lock_guard lock(mutex_);
                   start_again();
                 }});
}

void GuardedKeys::follow_rules() {
  std::shared_ptr<const Rules> rules = resolver_.settings().rules;
  if (rules == rules_) return;
  ++generation_;
  followed_ = rules.get();
  rules_ = std::move(rules);
  std::vector<Pattern> watched;
  for (const ApprovalRule& rule : rules_->approvals) {
    // "*" covers every other ID of a key anyway.
    std::ranges::copy_if(rule.keys, std::back_inserter(watched),
                         [](const Pattern& ids) { return !ids.stem.empty(); });
  }
  if (watched == watched_) return;
  watched_ = std::move(watched);
  start_again();
}

// Keys come first: one that is destroyed meanwhile has a reminder by then.
void GuardedKeys::start_again() {
  ++generation_;
  ++starts_;
  ids_.clear();
  unstored_.clear();
  scans_.clear();
  for (const bool of_reminders : {false, true}) {
    for (const Pattern& ids : watched_) scans_.push_back({ids, of_reminders});
  }
}

bool GuardedKeys::watches(std::string_view id) const { return any_matches(watched_, id); }

void GuardedKeys::add(std::string_view reminder, bool is_stored) {
  const size_t slash = reminder.find('/');
  const std::string_view id = reminder.substr(0, slash);
  if (!watches(id)) return;
  const bool is_new = ids_[std::string(reminder.substr(slash + 1))].emplace(id).second;
  if (is_new) ++generation_;
  if (is_new && !is_stored) unstored_.emplace(reminder);
  if (is_stored) unstored_.erase(std::string(reminder));
}

void GuardedKeys::note_change(Kind kind, std::string_view name) {
  if (!store::is_key(kind) && kind != Kind::kGuardedKey) return;
  const std::lock_guard lock(mutex_);
  if (kind == Kind::kGuardedKey) {
    add(name, true);
  } else if (watches(name)) {
    ++generation_;
    scans_.push_back({.ids = {std::string(name)}, .of_change = true});
  }
}

Result<bool> GuardedKeys::read_some() {
  constexpr size_t kAtOnce = 64;
  std::unique_lock lock(mutex_);
  follow_rules();
  if (scans_.empty()) return false;
  Scan scan = scans_.front();
  const uint64_t starts = starts_;
  lock.unlock();

  std::vector<std::pair<std::string, bool>> found;  // as for add()
  bool more = false;
  bool is_put_off = false;
  if (scan.of_reminders) {
    const std::string prefix = scan.ids.open ? scan.ids.stem : scan.ids.stem + "/";
    for (const store::Row& row : PUDICA_TRY(
             keys::rows_with_prefix(store_, Kind::kGuardedKey, prefix, scan.after, kAtOnce))) {
      found.emplace_back(scan.after = row.name, !row.damaged);
    }
    more = found.size() == kAtOnce;
  } else {
    auto listed = catalog_.list(scan.ids.stem, scan.after, scan.ids.open ? kAtOnce : 1);
    // No change is acknowledged without the anchor, so other keys need not stop for this one.
    is_put_off = scan.of_change && !listed.ok() && listed.error().reason == "ANCHOR_FAILED";
    if (is_put_off) listed = std::vector<keys::Key>();
    const std::vector<keys::Key> keys = PUDICA_TRY(std::move(listed));
    for (const keys::Key& key : keys) {
      scan.after = key.id;
      if (key.state != keys::State::kDamaged) found.emplace_back(reminder_name(key), false);
    }
    more = keys.size() == kAtOnce;
  }

  lock.lock();
  if (starts != starts_) return true;
  for (const auto& [reminder, is_stored] : found) {
    add(reminder, is_stored);
    if (scan.of_reminders && !is_stored) unstored_.insert(reminder);
  }
  if (is_put_off) unanchored_.insert(scan.ids.stem);
  scans_.pop_front();
  if (more) scans_.push_front(std::move(scan));
  return true;
}

Result<> GuardedKeys::update() {
  const std::lock_guard reading(reading_);
  for (bool more = true; more;) more = PUDICA_TRY(read_some());
  return {};
}

Cover GuardedKeys::find_cover(std::string_view id, const std::string& fingerprint,
                              keys::Actions actions) const {
  const auto known = ids_.find(fingerprint);
  Cover cover{rules_};
  for (const ApprovalRule& rule : rules_->approvals) {
    const auto names = [&rule](std::string_view one) { return any_matches(rule.keys, one); };
    if ((rule.actions & actions) == 0) continue;
    if (names(id) || (known != ids_.end() && std::ranges::any_of(known->second, names))) {
      cover.rules.push_back(&rule);
    }
  }
  return cover;
}

Result<std::unique_lock<std::mutex>> GuardedKeys::lock_up_to_date() {
  while (true) {
    std::unique_lock lock(mutex_);
    follow_rules();
    if (scans_.empty()) return lock;
    lock.unlock();
    PUDICA_TRY(update());
  }
}

Result<Cover> GuardedKeys::cover_of(std::string_view id, const std::string& fingerprint,
                                    keys::Actions actions) {
  const auto lock = PUDICA_TRY(lock_up_to_date());
  return find_cover(id, fingerprint, actions);
}

Cover GuardedKeys::cover_so_far(std::string_view id, const std::string& fingerprint,
                                keys::Actions actions) {
  const std::lock_guard lock(mutex_);
  follow_rules();
  return find_cover(id, fingerprint, actions);
}

Result<std::set<std::string>> GuardedKeys::ids_of(const std::string& fingerprint) {
  const auto lock = PUDICA_TRY(lock_up_to_date());
  const auto known = ids_.find(fingerprint);
  return known != ids_.end() ? known->second : std::set<std::string>();
}

bool GuardedKeys::find_free(const keys::Key& key) {
  const std::string fingerprint = keys::fingerprint_of(key.public_key);
  const std::lock_guard lock(mutex_);
  follow_rules();
  const bool is_free =
      scans_.empty() && find_cover(key.id, fingerprint, bit(keys::Action::kUse)).rules.empty();
  if (is_free) key.found_free.value = generation_.load();
  return is_free;
}

Result<std::optional<store::Change>> GuardedKeys::reminder_of(const keys::Key& key) {
  const std::string name = reminder_name(key);
  const auto lock = PUDICA_TRY(lock_up_to_date());
  return unstored_.contains(name) ? std::optional(reminder_row(name)) : std::nullopt;
}

Result<> GuardedKeys::store_reminders() {
  std::vector<store::Change> changes;
  {
    const std::lock_guard lock(mutex_);
    if (!scans_.empty()) return {};
    for (const std::string& name : unstored_) {
      if (changes.size() == store::kMaxChanges) break;
      changes.push_back(reminder_row(name));
    }
  }
  if (changes.empty() || Clock::now() < next_storing_) return {};
  Result<> committed = store_.commit(changes);
  // A commit that fails must be voided, which is a write too.
  if (!committed.ok()) next_storing_ = Clock::now() + std::chrono::minutes(1);
  return committed;
}

Result<> GuardedKeys::tend() {
  constexpr int kReadsAtOnce = 16;
  const std::unique_lock reading(reading_, std::try_to_lock);
  if (!reading) return {};
  std::unique_lock lock(mutex_);
  const std::set<std::string> put_off = std::exchange(unanchored_, {});
  lock.unlock();
  for (const std::string& id : put_off) note_change(Kind::kKey, id);
  for (int reads = 0; reads < kReadsAtOnce; ++reads) {
    if (!PUDICA_TRY(read_some())) break;
  }
  return store_reminders();
}

}  // namespace pudica::policy
