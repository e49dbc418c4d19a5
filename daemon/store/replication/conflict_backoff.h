// Paces the retries of a change that lost a race to another node.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

#include "shared/base/result.h"
#include "shared/base/text.h"

namespace pudica::store {

class ConflictBackoff {
 public:
  // Waits for a random while, so that two nodes fall out of step. In the end it gives up.
  Result<> wait() {
    constexpr int kMaxConflicts = 100;
    if (++conflicts_ > kMaxConflicts) {
      return Error{Category::kUnavailable, "STORE_BUSY",
                   "other nodes keep changing the store first; try again"};
    }
    const int chance = static_cast<uint8_t>(random_bytes(1)[0]);
    std::this_thread::sleep_for(std::chrono::microseconds(8 * chance * std::min(conflicts_, 8)));
    return {};
  }

 private:
  int conflicts_ = 0;
};

}  // namespace pudica::store
