// What happened between two readings of a daemon's metrics.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace pudica::cli::top {

using Labels = std::map<std::string, std::string>;
using Reading = std::map<std::string, std::map<Labels, double>, std::less<>>;  // by series name
using Figures = std::map<std::string, double>;                                 // by a label's value

// Series are named without "pudica_". `by` is a label, and `only` picks series by theirs.
class Rates {
 public:
  Rates(Reading before, Reading now, double seconds);

  [[nodiscard]] Figures gauges(std::string_view name, const std::string& by) const;
  [[nodiscard]] double gauge(std::string_view name) const { return gauges(name, "")[""]; }

  // For each second.
  [[nodiscard]] Figures rates(std::string_view name, const std::string& by,
                              const Labels& only = {}) const;
  [[nodiscard]] double rate(std::string_view name) const { return rates(name, "")[""]; }

  // Interpolated within its bucket, as Prometheus does it; 0 if nothing was observed.
  [[nodiscard]] double quantile(std::string_view histogram, double share) const;

 private:
  Reading before_;
  Reading now_;
  double seconds_;
};

}  // namespace pudica::cli::top
