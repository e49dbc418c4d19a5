// What a benchmark has got back.
#pragma once

#include <cmath>
#include <map>
#include <string>

#include "cli/bench/signature_sample.h"
#include "shared/base/deadline.h"

namespace pudica::cli {

// Latencies to within half a percent, in bounded memory.
class Histogram {
 public:
  void add(Clock::duration latency) {
    ++buckets_[std::lround(kResolution * std::log(to_seconds(latency) * 1e6))];
    ++count_;
  }

  [[nodiscard]] double quantile_us(double fraction) const {
    uint64_t seen = 0;
    for (const auto& [bucket, count] : buckets_) {
      seen += count;
      if (static_cast<double>(seen) >= fraction * static_cast<double>(count_)) {
        return std::round(10 * std::exp(static_cast<double>(bucket) / kResolution)) / 10;
      }
    }
    return 0;
  }

 private:
  static constexpr double kResolution = 100;

  std::map<int64_t, uint64_t> buckets_;
  uint64_t count_ = 0;
};

struct Tally {
  void succeed(std::string_view signature) {
    ++operations;
    sample.offer(signature);
  }

  void fail(uint64_t items, const std::string& message) {
    if (errors == 0) first_error = message;
    errors += items;
  }

  uint64_t operations = 0;
  uint64_t errors = 0;
  std::string first_error;
  Histogram latencies;  // of calls that succeeded
  SignatureSample sample;
};

}  // namespace pudica::cli
