// A family of counters whose label values come from outside, and whose size is bounded.
#pragma once

#include <prometheus/metric_family.h>

#include <chrono>
#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace pudica::observe {

// Not thread-safe.
class Tally {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // Past this many series a new one has kOther for its last label, and past twice as many for all.
  static constexpr size_t kSeries = 256;
  static constexpr size_t kLongestValue = 200;
  static constexpr std::string_view kOther = "(other)";
  // A full family forgets series that have stood still for this long, to make room for new names.
  static constexpr std::chrono::minutes kIdle{15};

  Tally(std::string name, std::string help, std::vector<std::string> labels);

  // One value for each label.
  void add(std::initializer_list<std::string_view> values, double amount = 1);

  prometheus::MetricFamily collect(Time now);

 private:
  struct Series {
    double total = 0;
    double collected = -1;
    Time changed;
  };

  // Values from `kept` on become kOther.
  void make_key(std::initializer_list<std::string_view> values, size_t kept);

  const std::string name_;
  const std::string help_;
  const std::vector<std::string> labels_;
  std::unordered_map<std::string, Series> series_;        // by their values, joined by newlines
  std::string key_;                                       // kept for its capacity
  std::pair<const std::string, Series>* last_ = nullptr;  // the one that was added to last
};

}  // namespace pudica::observe
