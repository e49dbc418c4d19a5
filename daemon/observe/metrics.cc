#include "observe/metrics.h"

#include <prometheus/histogram.h>
#include <prometheus/text_serializer.h>

#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <mutex>

#include "observe/snapshot_series.h"
#include "observe/tally.h"

namespace pudica::observe {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;

constexpr std::string_view kNoIdentity = "(none)";

// From one P-256 signature to the generation of an RSA key.
prometheus::Histogram::BucketBoundaries latency_buckets() {
  return {5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025,
          0.05, 0.1,  0.25,   0.5,  1,    2.5,    5,    10};
}

std::string bound_text(double bound) {
  if (std::isinf(bound)) return "+Inf";
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), bound, std::chars_format::general).ptr};
}

void add_samples(std::vector<Sample>& out, const MetricFamily& family,
                 const prometheus::ClientMetric& metric) {
  Sample sample{family.name};
  for (const auto& label : metric.label) sample.labels.emplace_back(label.name, label.value);
  if (family.type != MetricType::Histogram) {
    sample.value = family.type == MetricType::Counter ? metric.counter.value : metric.gauge.value;
    out.push_back(std::move(sample));
    return;
  }
  const auto& histogram = metric.histogram;
  out.push_back(
      {family.name + "_count", sample.labels, static_cast<double>(histogram.sample_count)});
  out.push_back({family.name + "_sum", sample.labels, histogram.sample_sum});
  for (const auto& bucket : histogram.bucket) {
    out.push_back(
        {family.name + "_bucket", sample.labels, static_cast<double>(bucket.cumulative_count)});
    out.back().labels.emplace_back("le", bound_text(bucket.upper_bound));
  }
}

}  // namespace

struct Metrics::State {
  std::function<Snapshot()> take_snapshot;

  std::mutex mutex;
  Tally requests{"pudica_requests_total",
                 "Calls answered. Each item of a batch or stream counts.",
                 {"method", "code"}};
  Tally errors{"pudica_errors_total", "Requests that failed, by reason code.", {"reason"}};
  Tally client_requests{"pudica_client_requests_total", "Requests of each caller.", {"identity"}};
  Tally client_busy{"pudica_client_busy_seconds_total",
                    "Time that the signing cores worked for each caller.",
                    {"identity"}};
  Tally key_operations{
      "pudica_key_operations_total", "Private-key operations that succeeded.", {"key"}};
  Tally quota_rejections{"pudica_quota_rejections_total",
                         "Requests refused by a quota.",
                         {"identity", "quota", "key"}};
  Tally denials{"pudica_denials_total",
                "Requests refused for a bad certificate, or a missing grant or approval.",
                {"identity", "reason"}};
  Tally shed{"pudica_shed_requests_total", "Requests turned away by overload.", {"identity"}};
  Tally bounds{"pudica_bound_hits_total",
               "Connections and calls that a bound refused or ended.",
               {"bound", "identity"}};
  Tally damaged{
      "pudica_damaged_key_requests_total", "Requests that met a damaged record.", {"key"}};
  Tally http_limits{"pudica_http_limited_total",
                    "Connections to the metrics port that met one of its bounds.",
                    {"limit"}};
  std::map<std::string, prometheus::Histogram, std::less<>> durations;  // by method
  prometheus::Histogram queue_wait{latency_buckets()};

  void count_failure(const Outcome& outcome, std::string_view identity) {
    const Error& error = *outcome.error;
    errors.add({error.reason});
    if (!outcome.quota.empty()) {
      quota_rejections.add({identity, outcome.quota, outcome.key});
    } else if (error.reason == "OVERLOADED") {
      shed.add({identity});
    } else if (error.category == Category::kPermissionDenied ||
               error.category == Category::kUnauthenticated) {
      denials.add({identity, error.reason});
    } else if (error.category == Category::kDataLoss) {
      damaged.add({outcome.key});
    }
  }

  std::vector<MetricFamily> collect() {
    std::vector<MetricFamily> families = series_of(take_snapshot());
    const std::lock_guard lock(mutex);
    for (Tally* tally : {&requests, &errors, &client_requests, &client_busy, &key_operations,
                         &quota_rejections, &denials, &shed, &bounds, &damaged, &http_limits}) {
      families.push_back(tally->collect(Clock::now()));
    }
    families.push_back({"pudica_queue_wait_seconds",
                        "How long work waited for a signing core.",
                        MetricType::Histogram,
                        {queue_wait.Collect()}});
    families.push_back({"pudica_request_duration_seconds",
                        "From the arrival of a call or stream message to its reply.",
                        MetricType::Histogram});
    for (const auto& [method, histogram] : durations) {
      families.back().metric.push_back(histogram.Collect());
      families.back().metric.back().label = {{"method", method}};
    }
    return families;
  }
};

Metrics::Metrics(std::function<Snapshot()> take_snapshot) : state_(std::make_unique<State>()) {
  state_->take_snapshot = std::move(take_snapshot);
  state_->bounds.add({"no_grant", "(no grant)"}, 0);
  state_->requests.add({"Sign", "OK"}, 0);  // So that a rate exists from the start.
  for (const char* limit : {"connections", "deadline", "fresh_pages", "no_request"}) {
    state_->http_limits.add({limit}, 0);
  }
}

Metrics::~Metrics() = default;

void Metrics::count(const Outcome& outcome) {
  const std::string_view identity = outcome.identity.empty() ? kNoIdentity : outcome.identity;
  const bool failed = outcome.error != nullptr;
  const auto items = static_cast<double>(failed ? 1 : outcome.successes);
  const std::lock_guard lock(state_->mutex);
  state_->requests.add({outcome.method, failed ? name_of(outcome.error->category) : "OK"}, items);
  state_->client_requests.add({identity}, items);
  if (failed) state_->count_failure(outcome, identity);
  if (outcome.busy.count() > 0) {
    state_->client_busy.add({identity}, to_seconds(outcome.busy));
    if (!failed && !outcome.key.empty()) state_->key_operations.add({outcome.key}, items);
  }
}

void Metrics::count_bound(std::string_view bound, std::string_view identity) {
  const std::lock_guard lock(state_->mutex);
  state_->bounds.add({bound, identity});
}

void Metrics::time_request(std::string_view method, std::chrono::nanoseconds duration) {
  const std::lock_guard lock(state_->mutex);
  auto entry = state_->durations.find(method);
  if (entry == state_->durations.end()) {
    entry = state_->durations.try_emplace(std::string(method), latency_buckets()).first;
  }
  entry->second.Observe(to_seconds(duration));
}

void Metrics::time_queue_wait(std::chrono::nanoseconds duration) {
  state_->queue_wait.Observe(to_seconds(duration));
}

void Metrics::count_http_limit(std::string_view limit) {
  const std::lock_guard lock(state_->mutex);
  state_->http_limits.add({limit});
}

std::string Metrics::text() const {
  return prometheus::TextSerializer().Serialize(state_->collect());
}

std::vector<Sample> Metrics::samples() const {
  std::vector<Sample> samples;
  for (const MetricFamily& family : state_->collect()) {
    for (const auto& metric : family.metric) add_samples(samples, family, metric);
  }
  return samples;
}

}  // namespace pudica::observe
