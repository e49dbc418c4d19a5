// Counts the seconds for which deleted keys have waited, without the wall clock. The count is a row
// of the store, so it outlasts restarts. It runs only while some node does, and never faster than
// time, however many nodes there are.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "shared/base/deadline.h"
#include "store/store.h"

namespace pudica::keys {

// For one thread at a time.
class GraceClock {
 public:
  explicit GraceClock(store::Store& store) : store_(store) {}

  // A reading that the time up to now cannot pass, though a node has yet to store some of it.
  Result<uint64_t> upper_bound();

  // Stores the time that has passed, if it is worth a commit, and returns the count.
  Result<uint64_t> advance(Clock::time_point now);

 private:
  // Steps double, so that a short run counts and a long one seldom writes.
  static constexpr std::chrono::seconds kFirstStep = std::chrono::minutes(1);
  static constexpr std::chrono::seconds kLongestStep = std::chrono::hours(1);

  store::Store& store_;
  std::optional<store::Version> seen_;
  Clock::time_point seen_at_;
  std::chrono::seconds step_ = kFirstStep;
};

}  // namespace pudica::keys
