#include "cli/monitor/top_rates.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "shared/base/text.h"

namespace pudica::cli::top {
namespace {

const std::map<Labels, double>& series(const Reading& reading, std::string_view name) {
  static const std::map<Labels, double> kNone;
  const auto found = reading.find(cat("pudica_", name));
  return found == reading.end() ? kNone : found->second;
}

std::string value_of(const Labels& labels, const std::string& name) {
  const auto found = labels.find(name);
  return found == labels.end() ? "" : found->second;
}

}  // namespace

Rates::Rates(Reading before, Reading now, double seconds)
    : before_(std::move(before)), now_(std::move(now)), seconds_(seconds) {}

Figures Rates::gauges(std::string_view name, const std::string& by) const {
  Figures sums;
  for (const auto& [labels, value] : series(now_, name)) sums[value_of(labels, by)] += value;
  return sums;
}

Figures Rates::rates(std::string_view name, const std::string& by, const Labels& only) const {
  Figures sums;
  const auto& earlier = series(before_, name);
  for (const auto& [labels, total] : series(now_, name)) {
    if (!std::ranges::includes(labels, only)) continue;
    const auto found = earlier.find(labels);
    // A counter that fell has begun again from zero.
    const double base = found != earlier.end() && found->second <= total ? found->second : 0;
    sums[value_of(labels, by)] += (total - base) / seconds_;
  }
  return sums;
}

double Rates::quantile(std::string_view histogram, double share) const {
  std::map<double, double> buckets;
  for (const auto& [bound, count] : rates(cat(histogram, "_bucket"), "le")) {
    buckets[std::strtod(bound.c_str(), nullptr)] = count;
  }
  if (buckets.empty() || buckets.rbegin()->second <= 0) return 0;
  const double rank = share * buckets.rbegin()->second;
  double lower = 0;
  double below = 0;
  for (const auto& [upper, count] : buckets) {
    if (std::isinf(upper)) break;
    if (count >= rank) return lower + ((upper - lower) * (rank - below) / (count - below));
    lower = upper;
    below = count;
  }
  return lower;
}

}  // namespace pudica::cli::top
