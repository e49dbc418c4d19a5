// Paces the retries of a change that lost a race to another node.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

#include "shared/base/result.h"
#include "shared/base/text.h"

namespace pudica::store {

class Rivalry {
 public:
  // Waits for a random while, so that two rivals fall out of step. In the end it gives up.
  Result<> back_off() {
    constexpr int kMostLosses = 100;
    if (++losses_ > kMostLosses) {
      return Error{Category::kUnavailable, "STORE_BUSY",
                   "other nodes keep changing the store first; try again"};
    }
    const int chance = static_cast<uint8_t>(random_bytes(1)[0]);
    std::this_thread::sleep_for(std::chrono::microseconds(8 * chance * std::min(losses_, 8)));
    return {};
  }

 private:
  int losses_ = 0;
};

}  // namespace pudica::store
