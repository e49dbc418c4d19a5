// Rates, operations in flight and daily caps, for each identity and each key.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "policy/call_recorder.h"
#include "shared/base/deadline.h"
#include "store/store.h"

namespace pudica::policy {

// As pudica.v1.QuotaUse.
struct QuotaUse {
  keys::Limits limits;
  uint64_t used_today = 0;
  int64_t day_end_time = 0;
  uint32_t burst_left = 0;
  uint32_t in_flight = 0;
};

// Safe to call from any thread.
class Quotas {
  struct Meter;
  using Meters = std::vector<std::shared_ptr<Meter>>;

 public:
  // What one operation was charged. Hand it back once, to finish() or to refund().
  struct Lease {
    std::shared_ptr<const Meters> meters;  // Null if no quota applies.
    int64_t day = 0;
  };

  Quotas(store::Store& store, Clocks clocks) : store_(store), clocks_(std::move(clocks)) {}

  // Whether charging this many operations can do without the store.
  bool is_ready(const Caller& caller, const keys::Key& key, size_t count);

  // Charges every quota that applies, or none. A refusal names its kind in `attempt`.
  Result<Lease> charge(Attempt& attempt, const keys::Key& key);
  // The same for another item of one call with the same key, without looking for the quotas.
  Result<Lease> charge_again(Attempt& attempt, const keys::Key& key, Lease lease);
  // A creation is a change too.
  Result<> charge_creation(Attempt& attempt) {
    return charge_call(attempt, {Kind::kCreation, Kind::kChange});
  }
  Result<> charge_change(Attempt& attempt) { return charge_call(attempt, {Kind::kChange}); }
  Result<> charge_read(Attempt& attempt) { return charge_call(attempt, {Kind::kLookup}); }

  void finish(const Lease& lease);
  // For an operation that was never computed.
  void refund(const Lease& lease);

  // Of the key's quotas. It charges and stores nothing, and may wait for the store.
  Result<QuotaUse> use_of(const Caller& caller, const keys::Key& key);

  // Gives back to the store what was reserved and not used. Call it when no more charges can come.
  void release_reserves();

 private:
  enum class Kind : uint8_t { kIdentity, kKey, kCreation, kChange, kLookup };

  struct Meter {
    [[nodiscard]] bool needs_reserve(int64_t today, size_t count) const;
    [[nodiscard]] std::string row_name() const;
    Result<> check(Attempt& attempt, int64_t now) const;
    [[nodiscard]] bool has_room(int64_t today) const;
    void spend();
    void refill(Clock::time_point now);

    Kind kind;
    std::string subject;
    keys::Limits limits;  // as at the last charge
    double tokens = 0;
    Clock::time_point refilled;
    uint32_t in_flight = 0;
    int64_t day = -1;        // by the clock, at the last reserving
    int64_t stored_day = 0;  // that the next two count: see turn_to_day()
    uint64_t used = 0;
    uint64_t reserved = 0;  // in the store
  };

  Result<> charge_call(Attempt& attempt, std::initializer_list<Kind> kinds);
  template <typename Visit>
  void visit_meters(const Caller& caller, const keys::Key& key, const Visit& visit);
  const std::shared_ptr<Meter>& meter_of(Kind kind, const std::string& subject,
                                         const keys::Limits& limits);
  // Returns the day that it charged. `first_day` is as in turn_to_day().
  Result<int64_t> take(Attempt& attempt, const Meters& meters, int64_t first_day,
                       std::unique_lock<std::mutex>& lock);
  Result<> reserve(Meter& meter, int64_t first_day);
  void forget_idle_meters();

  store::Store& store_;
  const Clocks clocks_;
  std::mutex reserving_;  // Taken before mutex_, and held while the store works.
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Meter>> meters_;
  size_t sweep_at_ = 0;
};

}  // namespace pudica::policy
