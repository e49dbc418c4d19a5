// What the daemon counts, for /metrics and GetMetrics. docs/reference/metrics.md lists the series.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shared/base/result.h"

namespace pudica::observe {

struct Snapshot;  // snapshot.h

// How a call ended, or one item of a batch or stream.
struct Outcome {
  std::string_view method;    // "Sign"
  std::string_view identity;  // empty if the caller has none
  std::string_view key;       // the ID of a key that exists, or empty: never the caller's own text
  const Error* error = nullptr;
  std::string_view quota;            // the kind of quota that refused it, such as "key_rate"
  std::chrono::nanoseconds busy{0};  // the signing core's time that it took
  size_t successes = 1;  // Without an error it may stand for many items, and their time together.
};

// One line of the Prometheus text format.
struct Sample {
  std::string name;
  std::vector<std::pair<std::string, std::string>> labels;
  double value = 0;
};

// Safe to call from any thread. Counting takes one short lock, and bounds the label sets by itself.
class Metrics {
 public:
  // `take_snapshot` is called for each scrape.
  explicit Metrics(std::function<Snapshot()> take_snapshot);
  ~Metrics();

  void count(const Outcome& outcome);
  // A connection or call that a bound of the transport has refused or ended.
  void count_bound(std::string_view bound, std::string_view identity);
  // Once for each call or stream message, from its arrival to its reply.
  void time_request(std::string_view method, std::chrono::nanoseconds duration);
  // Once for each batch that reached a core.
  void time_queue_wait(std::chrono::nanoseconds duration);
  // Each time that a bound of the metrics port takes effect.
  void count_http_limit(std::string_view limit);

  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::vector<Sample> samples() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pudica::observe
