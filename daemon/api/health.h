// grpc.health.v1.Health.
#pragma once

#include <mutex>
#include <set>

#include "api/endpoint.h"

namespace pudica::api {

// gRPC's own brings threads that poll every socket, and each call would then pass through them.
// Safe to call from any thread.
class Health {
 public:
  void add_to(Endpoints& endpoints);

  // It starts as NOT_SERVING, and after stop() stays so.
  void set_serving(bool serving);
  void stop();

 private:
  void check(Exchange& exchange, std::string_view request);
  void watch(Exchange& exchange, std::string_view request);

  std::mutex mutex_;
  bool serving_ = false;
  bool stopped_ = false;
  std::map<std::string, size_t> watches_;  // by caller
  std::set<Exchange*> watchers_;           // Those of the watches that name this server.
};

}  // namespace pudica::api
