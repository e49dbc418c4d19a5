// Sums repeated refusals, so that a flood of them cannot fill the disk.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "shared/audit/format.h"

namespace pudica::observe {

// Refusals are alike if caller, action, key and outcome agree. The first is due at once. Those that
// follow are due as one sum after a second, then after two, and so on up to a minute.
// Not thread-safe.
class RefusalSums {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // Past these many kinds, a caller's refusals are summed whatever their key, and then whoever the
  // caller. Such a sum has "*" for what it leaves out.
  static constexpr size_t kKindsPerCaller = 32;
  static constexpr size_t kKinds = 512;

  // Returns whether a record is now due.
  bool add(const audit::Event& event, Time now);

  // The records that are due. Time::max() takes all that is summed.
  std::vector<audit::RecordBody> take_due(Time now);

  [[nodiscard]] bool empty() const { return sums_.empty(); }

 private:
  struct Kind {
    std::string who, action, key, outcome;
    auto operator<=>(const Kind&) const = default;
  };
  struct Sum {
    uint64_t count = 0;
    std::string since;
    std::string key_uid, digest, detail;  // of the first
    std::string address, serial;          // of them all, or "*"
    Time due;
    std::chrono::seconds period{0};
  };

  [[nodiscard]] Kind kind_of(const audit::Event& event) const;

  std::map<Kind, Sum> sums_;
  std::map<std::string, size_t> kinds_per_caller_;
};

}  // namespace pudica::observe
