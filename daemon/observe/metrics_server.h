// Serves GET /metrics over plain HTTP.
#pragma once

#include <memory>
#include <string>

#include "observe/metrics.h"
#include "shared/base/result.h"

struct mg_context;

namespace pudica::observe {

// Serves on threads of its own until it is destroyed.
class MetricsServer {
 public:
  // `address` is HOST:PORT, with an IPv6 host in brackets. Port 0 takes any free one.
  static Result<std::unique_ptr<MetricsServer>> start(const std::string& address, Metrics& metrics);
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;
  ~MetricsServer();

  [[nodiscard]] int port() const;

 private:
  explicit MetricsServer(mg_context* context) : context_(context) {}

  mg_context* context_;
};

}  // namespace pudica::observe
