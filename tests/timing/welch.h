// Whether two classes of input take different times, by Welch's t-test.
#pragma once

#include <x86intrin.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <random>
#include <vector>

struct Experiment {
  std::function<void(bool fixed)> prepare;  // Sets the next input: the fixed one, or a random one.
  std::function<void()> run;
};

struct Sample {
  double ticks;
  bool fixed;
};

inline double welch_t(const std::vector<Sample>& samples, size_t count) {
  struct Moments {
    double count, mean, squares;
  };
  std::array<Moments, 2> classes{};
  for (size_t i = 0; i < count; i++) {
    Moments& each = classes[samples[i].fixed ? 1 : 0];
    const double distance = samples[i].ticks - each.mean;
    each.mean += distance / ++each.count;
    each.squares += distance * (samples[i].ticks - each.mean);
  }
  double variance = 0;
  for (const Moments& each : classes) variance += each.squares / (each.count - 1) / each.count;
  const double t = std::abs(classes[0].mean - classes[1].mean) / std::sqrt(variance);
  return std::isfinite(t) ? t : 0;
}

// Interruptions hide a small difference, so the test is repeated without the slowest samples.
inline double largest_t(const Experiment& experiment, size_t count) {
  std::mt19937 random(1);
  std::vector<Sample> samples(count);
  for (Sample& sample : samples) {
    sample.fixed = random() % 2 == 0;
    experiment.prepare(sample.fixed);
    _mm_mfence();
    _mm_lfence();
    const uint64_t start = __rdtsc();
    experiment.run();
    _mm_lfence();
    sample.ticks = static_cast<double>(__rdtsc() - start);
  }
  std::ranges::stable_sort(samples, {}, &Sample::ticks);
  double largest = 0;
  for (const size_t percent : {50, 75, 90, 100})
    largest = std::max(largest, welch_t(samples, count * percent / 100));
  return largest;
}
