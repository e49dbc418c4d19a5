// How the ledger keeps up with the other nodes of a shared store.
#include <algorithm>

#include "shared/base/log.h"
#include "shared/base/text.h"
#include "store/ledger.h"

namespace pudica::store {

Result<uint64_t> Ledger::catch_up() {
  if (shared() == nullptr) return 0;
  // Callers do not queue up behind a backend that is known to be away; the follower tries for them.
  if (const std::optional<Error> away = contact_.outage()) return *away;
  return follow();
}

Result<uint64_t> Ledger::follow() {
  const Clock::time_point asked = Clock::now();
  Result<uint64_t> followed = adopt_newest(asked);
  contact_.note(asked, followed.ok() ? nullptr : &followed.error());
  return followed;
}

Result<uint64_t> Ledger::adopt_newest(Clock::time_point asked) {
  SharedBackend::State newest = PUDICA_TRY(shared()->newest());
  const std::lock_guard announcing(announce_mutex_);
  HeadKeeper::News news;
  uint64_t key_changes = 0;
  {
    const StateLock lock(*this);
    if (newest.head != keeper_.stored_head()) {
      // That answer may be older than a commit that has come since.
      asked = Clock::now();
      newest = PUDICA_TRY(shared()->newest());
    }
    if (newest.head != keeper_.stored_head()) {
      news = PUDICA_TRY(count_damage(adopt(newest)));
    } else if (asked > last_asked_) {
      shared()->read_at(newest.revision);
    }
    last_asked_ = std::max(last_asked_, asked);
    key_changes = foreign_key_changes_;
  }
  if (news.replaced) announce_reset();
  for (const auto& [kind, name] : news.changed) announce_change(kind, name);
  return key_changes;
}

// A sealed ledger takes what it finds on trust, and checks it when it is unsealed.
Result<HeadKeeper::News> Ledger::adopt(const SharedBackend::State& newest) {
  if (holder_ == nullptr) return keeper_.follow(newest, nullptr);
  const Authenticator checker = authenticator();
  HeadKeeper::News news = PUDICA_TRY(keeper_.follow(newest, &checker));
  const auto is_key = [](const RowName& row) { return row.first == Kind::kKey; };
  if (news.replaced || std::ranges::any_of(news.changed, is_key)) ++foreign_key_changes_;
  if (news.replaced) {
    log_warning("another node rotated the master key or restored a backup");
    holder_ = nullptr;
  } else if (const Result<> anchored = settle(); !anchored.ok()) {
    log_warning(anchored.error().message);
  }
  return news;
}

}  // namespace pudica::store
