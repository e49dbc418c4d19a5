// Serves /metrics, /healthz and /readyz over plain HTTP.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "observe/metrics.h"
#include "shared/base/result.h"

namespace pudica::observe {

// They must not wait.
struct Probes {
  std::function<bool()> alive;  // /healthz
  std::function<bool()> ready;  // /readyz
};

// Serves on one thread of its own until it is destroyed.
class MetricsServer {
 public:
  // `address` is HOST:PORT, with an IPv6 host in brackets. Port 0 takes any free one.
  static Result<std::unique_ptr<MetricsServer>> start(const std::string& address, Metrics& metrics,
                                                      Probes probes);
  virtual ~MetricsServer() = default;

  [[nodiscard]] virtual int port() const = 0;
};

}  // namespace pudica::observe
