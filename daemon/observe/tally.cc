#include "observe/tally.h"

#include <algorithm>

#include "shared/base/text.h"

namespace pudica::observe {

Tally::Tally(std::string name, std::string help, std::vector<std::string> labels)
    : name_(std::move(name)), help_(std::move(help)), labels_(std::move(labels)) {}

void Tally::make_key(std::initializer_list<std::string_view> values, size_t kept) {
  key_.clear();
  size_t index = 0;
  for (const std::string_view whole : values) {
    const std::string_view value = index < kept ? whole.substr(0, kLongestValue) : kOther;
    if (index++ > 0) key_ += '\n';
    // One byte of invalid UTF-8 would make Prometheus drop the whole scrape.
    if (std::ranges::all_of(value, [](char letter) { return letter >= ' ' && letter <= '~'; })) {
      key_ += value;
    } else {
      key_ += printable(value);
    }
  }
}

void Tally::add(std::initializer_list<std::string_view> values, double amount) {
  make_key(values, values.size());
  if (last_ == nullptr || last_->first != key_) {
    if (series_.size() >= kSeries && !series_.contains(key_)) make_key(values, values.size() - 1);
    if (series_.size() >= 2 * kSeries && !series_.contains(key_)) make_key(values, 0);
    last_ = &*series_.try_emplace(key_).first;
  }
  last_->second.total += amount;
}

prometheus::MetricFamily Tally::collect(Time now) {
  prometheus::MetricFamily family{name_, help_, prometheus::MetricType::Counter, {}};
  for (auto& [key, series] : series_) {
    if (series.total != series.collected) series = {series.total, series.total, now};
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.counter.value = series.total;
    for (std::string& value : split(key, '\n')) {
      metric.label.push_back({labels_[metric.label.size()], std::move(value)});
    }
  }
  if (series_.size() >= kSeries) {
    last_ = nullptr;
    std::erase_if(series_, [&](const auto& entry) { return now - entry.second.changed > kIdle; });
  }
  return family;
}

}  // namespace pudica::observe
