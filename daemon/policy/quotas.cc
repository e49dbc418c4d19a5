#include "policy/quotas.h"

#include <algorithm>
#include <cmath>

#include "policy/daily_use.h"
#include "pudica/v1/stored_key.pb.h"
#include "shared/base/duration.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "signer/signer.h"
#include "store/replication/conflict_backoff.h"

namespace pudica::policy {
namespace {

constexpr int64_t kDaySeconds = 86400;

// Other nodes reserve from the same row, so the edit is made again if one of them came first.
Result<> change_reserve(store::Store& store, const std::string& name,
                        const std::function<void(v1::stored::DailyUse&)>& edit) {
  for (store::ConflictBackoff backoff;;) {
    const store::Row row = PUDICA_TRY(store.get(store::Kind::kQuota, name)).value_or(store::Row());
    v1::stored::DailyUse use;
    if (!use.ParseFromString(row.contents.value)) {
      return Error{Category::kDataLoss, "KEY_DAMAGED", "the record of a daily cap cannot be read"};
    }
    edit(use);
    const store::Change change{store::Kind::kQuota, name, row.version,
                               store::Contents{use.SerializeAsString()}};
    if (change.contents->value == row.contents.value) return {};
    Result<> committed = store.commit({&change, 1});
    if (committed.ok() || committed.error().category != Category::kAborted) return committed;
    PUDICA_TRY(backoff.wait());
  }
}

}  // namespace

void Quotas::Meter::refill(Clock::time_point now) {
  const bool is_new = refilled == Clock::time_point();
  const double earned = is_new ? INFINITY : limits.rate * to_seconds(now - refilled);
  tokens = std::min(burst_of(limits), tokens + earned);
  refilled = limits.rate > 0 ? now : Clock::time_point();
}

bool Quotas::Meter::needs_reserve(int64_t today, size_t count) const {
  return limits.daily != 0 &&
         (today != day || (used + count > reserved && reserved < limits.daily));
}

// As things stand, without what it has earned since it was refilled.
bool Quotas::Meter::has_room(int64_t today) const {
  return !needs_reserve(today, 1) && (limits.daily == 0 || used < limits.daily) &&
         (limits.rate <= 0 || tokens >= 1) &&
         (limits.in_flight == 0 || in_flight < limits.in_flight);
}

void Quotas::Meter::spend() {
  tokens -= limits.rate > 0 ? 1 : 0;
  used += limits.daily != 0 ? 1 : 0;
  ++in_flight;
}

std::string Quotas::Meter::row_name() const {
  return cat(kind == Kind::kKey ? "key/" : "identity/", to_hex(sha256(subject)));
}

Result<> Quotas::Meter::check(Attempt& attempt, int64_t now) const {
  const bool of_key = kind == Kind::kKey;
  double wait = 0;
  if (limits.daily != 0 && used >= limits.daily) {
    attempt.quota = of_key ? "key_daily" : "identity_daily";
    wait = static_cast<double>((day + 1) * kDaySeconds - now);
  } else if (limits.rate > 0 && tokens < 1) {
    constexpr std::string_view kNamesByKind[] = {"identity_rate", "key_rate", "identity_creations",
                                                 "identity_changes", "identity_reads"};
    attempt.quota = kNamesByKind[static_cast<size_t>(kind)];
    wait = (1 - tokens) / limits.rate;
  } else if (limits.in_flight != 0 && in_flight >= limits.in_flight) {
    attempt.quota = of_key ? "key_in_flight" : "identity_in_flight";
    wait = 0.01;
  } else {
    return {};
  }
  const std::chrono::milliseconds retry(
      std::llround(std::ceil(1000 * std::clamp<double>(wait, 0.001, kDaySeconds))));
  return Error{Category::kResourceExhausted, "QUOTA_EXCEEDED",
               cat("the quota ", attempt.quota, " of ", quote(subject), " is used up; retry in ",
                   format_duration(retry)),
               retry};
}

const std::shared_ptr<Quotas::Meter>& Quotas::meter_of(Kind kind, const std::string& subject,
                                                       const keys::Limits& limits) {
  std::shared_ptr<Meter>& meter = meters_[static_cast<char>(kind) + subject];
  if (!meter) meter = std::make_shared<Meter>(Meter{kind, subject});
  meter->limits = limits;
  return meter;
}

template <typename Visit>
void Quotas::visit_meters(const Caller& caller, const keys::Key& key, const Visit& visit) {
  if (meters_.size() > sweep_at_) forget_idle_meters();
  for (const Caller::Quota& quota : caller.quotas()) {
    if (quota.limits != keys::Limits{}) visit(meter_of(Kind::kIdentity, quota.name, quota.limits));
  }
  const keys::Limits limits = caller.limits_of(key);
  if (limits != keys::Limits{}) visit(meter_of(Kind::kKey, key.id, limits));
}

void Quotas::forget_idle_meters() {
  const Clock::time_point now = clocks_.steady();
  const int64_t today = clocks_.unix_time() / kDaySeconds;
  std::erase_if(meters_, [&](const auto& named) {
    Meter& meter = *named.second;
    meter.refill(now);
    return named.second.use_count() == 1 && meter.tokens >= burst_of(meter.limits) &&
           (meter.day != today || meter.used >= meter.reserved);
  });
  sweep_at_ = 2 * meters_.size() + 1024;
}

bool Quotas::is_ready(const Caller& caller, const keys::Key& key, size_t count) {
  const std::lock_guard lock(mutex_);
  bool ready = true;
  visit_meters(caller, key, [&](const auto& meter) {
    ready = ready && !meter->needs_reserve(clocks_.unix_time() / kDaySeconds, count);
  });
  return ready;
}

Result<Quotas::Lease> Quotas::charge(Attempt& attempt, const keys::Key& key) {
  std::unique_lock lock(mutex_);
  Meters meters;
  visit_meters(*attempt.caller, key, [&](const auto& meter) { meters.push_back(meter); });
  if (meters.empty()) return Lease();
  const int64_t day = PUDICA_TRY(take(attempt, meters, key.create_time / kDaySeconds, lock));
  return Lease{std::make_shared<const Meters>(std::move(meters)), day};
}

// It looks at the clocks only if that could matter.
Result<Quotas::Lease> Quotas::charge_again(Attempt& attempt, const keys::Key& key, Lease lease) {
  if (!lease.meters) return lease;
  const Meters& meters = *lease.meters;
  std::unique_lock lock(mutex_);
  if (std::ranges::all_of(meters, [&](const auto& meter) { return meter->has_room(lease.day); })) {
    for (const auto& meter : meters) meter->spend();
  } else {
    lease.day = PUDICA_TRY(take(attempt, meters, key.create_time / kDaySeconds, lock));
  }
  return lease;
}

Result<> Quotas::charge_call(Attempt& attempt, std::initializer_list<Kind> kinds) {
  std::unique_lock lock(mutex_);
  if (meters_.size() > sweep_at_) forget_idle_meters();
  Meters meters;
  for (const Caller::Quota& quota : attempt.caller->quotas()) {
    const auto add = [&](Kind kind, uint32_t calls, double seconds) {
      if (calls == 0 || std::ranges::find(kinds, kind) == kinds.end()) return;
      meters.push_back(meter_of(kind, quota.name, {.rate = calls / seconds, .burst = calls}));
    };
    add(Kind::kCreation, quota.management.creations_per_minute, 60);
    add(Kind::kChange, quota.management.changes_per_hour, 3600);
    add(Kind::kLookup, quota.management.reads_per_second, 1);
  }
  PUDICA_TRY(take(attempt, meters, 0, lock));
  for (const auto& meter : meters) --meter->in_flight;
  return {};
}

Result<int64_t> Quotas::take(Attempt& attempt, const Meters& meters, int64_t first_day,
                             std::unique_lock<std::mutex>& lock) {
  int64_t unix_time = 0;
  const auto needs_reserve = [&unix_time](const auto& meter) {
    return meter->needs_reserve(unix_time / kDaySeconds, 1);
  };
  while (true) {
    unix_time = clocks_.unix_time();  // Anew, or threads would turn the day back and forth.
    const auto lacking = std::ranges::find_if(meters, needs_reserve);
    if (lacking == meters.end()) break;
    lock.unlock();
    Signer::Gathering::let_go();
    PUDICA_TRY(reserve(**lacking, first_day));
    lock.lock();
  }
  const Clock::time_point now = clocks_.steady();
  for (const auto& meter : meters) {
    meter->refill(now);
    PUDICA_TRY(meter->check(attempt, unix_time));
  }
  for (const auto& meter : meters) meter->spend();
  return unix_time / kDaySeconds;
}

Result<> Quotas::reserve(Meter& meter, int64_t first_day) {
  const std::lock_guard turn(reserving_);
  std::unique_lock lock(mutex_);
  const int64_t today = clocks_.unix_time() / kDaySeconds;
  if (!meter.needs_reserve(today, 1)) return {};
  const uint64_t cap = meter.limits.daily;
  lock.unlock();

  const bool in_tpm = store_.summary().anchor == "tpm";
  int64_t day = 0;
  uint64_t before = 0;
  uint64_t after = 0;
  Result<> changed = change_reserve(store_, meter.row_name(), [&](v1::stored::DailyUse& use) {
    turn_to_day(use, today, first_day);
    day = use.day();
    before = use.reserved();
    after = before + next_block(cap, before, in_tpm);
    use.set_reserved(after);
  });
  if (!changed.ok() && changed.error().category == Category::kDataLoss) {
    // The count is lost, so today's cap counts as spent. Tomorrow's is whole again.
    day = today;
    before = after = cap;
    v1::stored::DailyUse spent;
    spent.set_day(day);
    spent.set_reserved(cap);
    const store::Change repair{store::Kind::kQuota, meter.row_name(), std::nullopt,
                               store::Contents{spent.SerializeAsString()}};
    changed = store_.commit({&repair, 1});
  }
  PUDICA_TRY(changed);

  lock.lock();
  // What other nodes have reserved meanwhile counts as used.
  const uint64_t unspent = meter.stored_day == day ? meter.reserved - meter.used : 0;
  meter.used = before - std::min(before, unspent);
  meter.day = today;
  meter.stored_day = day;
  meter.reserved = after;
  return {};
}

// It does not wait for `reserving_`, by which a reader could hold up signing. So a block that is
// being reserved at this very moment can count as used.
Result<QuotaUse> Quotas::use_of(const Caller& caller, const keys::Key& key) {
  const int64_t today = clocks_.unix_time() / kDaySeconds;
  QuotaUse use{.limits = caller.limits_of(key), .day_end_time = (today + 1) * kDaySeconds};
  Meter meter{Kind::kKey, key.id};
  v1::stored::DailyUse stored;
  if (use.limits.daily != 0) {
    const auto row = store_.get(store::Kind::kQuota, meter.row_name());
    if (!row.ok() && row.error().category != Category::kDataLoss) return row.error();
    const bool sound = row.ok() && (!*row || stored.ParseFromString((*row)->contents.value));
    turn_to_day(stored, today, key.create_time / kDaySeconds);
    if (!sound) stored.set_reserved(use.limits.daily);  // As the next reserving will have it.
  }

  const std::lock_guard lock(mutex_);
  const auto found = meters_.find(static_cast<char>(meter.kind) + meter.subject);
  if (found != meters_.end()) meter = *found->second;
  meter.limits = use.limits;
  meter.refill(clocks_.steady());
  use.burst_left = use.limits.rate > 0 ? static_cast<uint32_t>(meter.tokens) : 0;
  use.in_flight = meter.in_flight;
  use.used_today = stored.reserved();
  if (use.limits.daily != 0 && meter.stored_day == stored.day()) {
    use.used_today = meter.used + stored.reserved() - std::min(stored.reserved(), meter.reserved);
  }
  return use;
}

void Quotas::finish(const Lease& lease) {
  if (!lease.meters) return;
  const std::lock_guard lock(mutex_);
  for (const auto& meter : *lease.meters) --meter->in_flight;
}

// A day's allowance stays spent if the day has turned since the charge.
void Quotas::refund(const Lease& lease) {
  if (!lease.meters) return;
  const std::lock_guard lock(mutex_);
  for (const auto& meter : *lease.meters) {
    --meter->in_flight;
    meter->tokens = std::min(meter->tokens + 1, burst_of(meter->limits));
    if (meter->limits.daily != 0 && meter->day == lease.day && meter->used > 0) {
      --meter->used;
    }
  }
}

void Quotas::release_reserves() {
  const std::scoped_lock locks(reserving_, mutex_);
  for (const auto& [name, meter] : meters_) {
    if (meter->used >= meter->reserved) continue;
    const auto release = [&held = *meter](v1::stored::DailyUse& use) {
      give_back(use, held.stored_day, held.reserved - held.used);
    };
    if (const Result<> written = change_reserve(store_, meter->row_name(), release);
        !written.ok()) {
      log_warning(cat("unused daily allowance is lost: ", written.error().message));
      return;
    }
    meter->reserved = meter->used;
  }
}

}  // namespace pudica::policy
