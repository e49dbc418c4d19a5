// Whether two classes of input take different times, by Welch's t-test.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <stdexcept>
#include <vector>

struct Sample {
  double ticks;
  bool fixed;
};

inline constexpr int kFewestOfEachClass = 20;

// Infinite if the classes do not overlap at all, and never NaN.
inline double welch_t(std::span<const Sample> samples) {
  constexpr double kApart = std::numeric_limits<double>::infinity();
  struct Moments {
    double count, mean, squares;
  };
  std::array<Moments, 2> classes{};
  for (const Sample& sample : samples) {
    Moments& each = classes[sample.fixed ? 1 : 0];
    const double distance = sample.ticks - each.mean;
    each.mean += distance / ++each.count;
    each.squares += distance * (sample.ticks - each.mean);
  }
  double variance = 0;
  for (const Moments& each : classes) {
    if (each.count < 2) return kApart;  // The fastest samples are all of the other class.
    variance += each.squares / (each.count - 1) / each.count;
  }
  const double difference = std::abs(classes[0].mean - classes[1].mean);
  if (variance == 0) return difference == 0 ? 0 : kApart;
  return difference / std::sqrt(variance);
}

// Interruptions hide a small difference, so the test is repeated without the slowest samples.
// Throws if the samples can show nothing either way.
inline double largest_t(std::vector<Sample> samples) {
  for (const bool fixed : {false, true}) {
    if (std::ranges::count(samples, fixed, &Sample::fixed) < kFewestOfEachClass)
      throw std::runtime_error("a class has too few samples");
  }
  for (const Sample& sample : samples) {
    if (!std::isfinite(sample.ticks) || sample.ticks <= 0)
      throw std::runtime_error("the clock did not move on");
  }
  std::ranges::stable_sort(samples, {}, &Sample::ticks);
  double largest = 0;
  for (const size_t percent : {50, 75, 90, 100})
    largest = std::max(largest, welch_t({samples.data(), samples.size() * percent / 100}));
  return largest;
}
