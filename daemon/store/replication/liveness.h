// Whether a shared store answers this node, and how long ago it last did.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>

#include "shared/base/deadline.h"
#include "shared/base/result.h"

namespace pudica::store {

// Safe to call from any thread.
class Liveness {
 public:
  explicit Liveness(std::chrono::seconds cutoff) : cutoff_(cutoff) {}

  // Reports a try at reading the newest head, begun at `asked`. `failure` is null if it worked.
  void record(Clock::time_point asked, const Error* failure);

  // The last try's error, if it found no one to talk to.
  [[nodiscard]] std::optional<Error> outage() const;

  // Since the beginning of the last try that worked.
  [[nodiscard]] Clock::duration since_sync() const { return Clock::now() - confirmed_.load(); }

  // Fails once that is as long as the cutoff. Until then it takes no lock.
  [[nodiscard]] Result<> check() const;

 private:
  const std::chrono::seconds cutoff_;
  std::atomic<Clock::time_point> confirmed_{Clock::now()};
  mutable std::mutex mutex_;
  std::optional<Error> failure_;
};

}  // namespace pudica::store
