// What each caller may add to the audit history once that is full. Nothing in it is ever dropped,
// so a flood is slowed instead, and without stopping those who add little.
#pragma once

#include <map>
#include <string>

#include "shared/base/deadline.h"
#include "shared/base/text.h"

namespace pudica::observe {

// Not thread-safe.
class HistoryRations {
 public:
  static constexpr uint64_t kRecordsPerHour = 100;

  Result<> take(std::string_view who, uint64_t records, Clock::time_point now) {
    if (now >= renewal_) {
      taken_.clear();
      renewal_ = now + std::chrono::hours(1);
    }
    uint64_t& taken = taken_[std::string(who)];
    if (taken + records > kRecordsPerHour) {
      return Error{Category::kResourceExhausted, "AUDIT_HISTORY_FULL",
                   cat("the audit history is full, so a caller may add only ", kRecordsPerHour,
                       " records an hour; its operator must archive it or raise audit.history_mib"),
                   std::chrono::ceil<std::chrono::milliseconds>(renewal_ - now)};
    }
    taken += records;
    return {};
  }

 private:
  std::map<std::string, uint64_t> taken_;
  Clock::time_point renewal_;
};

}  // namespace pudica::observe
