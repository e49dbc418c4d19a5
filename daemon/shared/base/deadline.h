// How long a caller still wants its answer.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>

#include "shared/base/result.h"

namespace pudica {

using Clock = std::chrono::steady_clock;

inline double to_seconds(Clock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

inline int64_t unix_seconds() {
  return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

struct Clocks {
  std::function<Clock::time_point()> steady = Clock::now;
  std::function<int64_t()> unix_time = unix_seconds;
};

struct Deadline {
  Clock::time_point time = Clock::time_point::max();
  std::shared_ptr<const std::atomic<bool>> cancelled;  // May be null.

  // Whether a result that is ready at `when` is still wanted.
  Result<> check(Clock::time_point when = Clock::now()) const {
    if (when > time) {
      return Error{Category::kDeadlineExceeded, "DEADLINE_EXCEEDED",
                   "the deadline came before the request's turn; allow more time or send less"};
    }
    if (cancelled && *cancelled) {
      return Error{Category::kCancelled, "CANCELLED", "the caller cancelled the request"};
    }
    return {};
  }
};

}  // namespace pudica
