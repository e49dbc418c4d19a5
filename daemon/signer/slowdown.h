// Tells how much slower a core's steps are than they can be.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>

namespace pudica {

// Steps have a planned cost, but the plan is off by a factor that depends on the CPU and on the
// kind of operation. The meter calibrates that factor for each kind, as the lowest median that it
// has seen. Medians leave out the odd preempted step. Not thread-safe.
class SlowdownMeter {
 public:
  static constexpr size_t kWindow = 15;

  // `ratio` is the cycles that some steps took, over those planned.
  void add(int kind, double ratio) {
    Kind& state = kinds_[kind];
    state.ratios[state.count++] = ratio;
    if (state.count < kWindow) return;
    state.count = 0;
    std::ranges::nth_element(state.ratios, state.ratios.begin() + kWindow / 2);
    const double median = state.ratios[kWindow / 2];
    if (state.baseline == 0 || median < state.baseline) state.baseline = median;
    slowdown_ = median / state.baseline;
  }

  [[nodiscard]] double slowdown() const { return slowdown_; }

 private:
  struct Kind {
    std::array<double, kWindow> ratios{};
    size_t count = 0;
    double baseline = 0;
  };

  std::map<int, Kind> kinds_;
  double slowdown_ = 1;
};

}  // namespace pudica
