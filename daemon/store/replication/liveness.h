// Whether a node is in touch with its shared store.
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
  // Reports a try at reading the newest head, begun at `asked`. `failure` is null if it worked.
  void note(Clock::time_point asked, const Error* failure);

  // The last try's error, if it found no one to talk to.
  [[nodiscard]] std::optional<Error> outage() const;

  // Since the beginning of the last try that worked.
  [[nodiscard]] Clock::duration silence() const { return Clock::now() - confirmed_.load(); }

  // Fails once the silence has lasted for `longest`. Until then it takes no lock.
  [[nodiscard]] Result<> check(std::chrono::seconds longest) const;

 private:
  std::atomic<Clock::time_point> confirmed_{Clock::now()};
  mutable std::mutex mutex_;
  std::optional<Error> failure_;
};

}  // namespace pudica::store
