// The life of a gRPC call on a completion queue.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "api/connections.h"
#include "api/service.h"

namespace grpc {
class ServerCompletionQueue;
class Service;
}  // namespace grpc

namespace pudica::api {

// Carries the calls of pudica.v1.Pudica between gRPC and a Service.
class Calls {
 public:
  Calls(Service& service, const Connections& connections, std::chrono::seconds stream_idle_limit);
  Calls(const Calls&) = delete;
  Calls& operator=(const Calls&) = delete;
  ~Calls();

  // To be registered with the server.
  grpc::Service& grpc_service();

  // Serves every method on this queue, which no other thread may poll, until it is shut down.
  // `ready` is called once the server may be.
  void serve(grpc::ServerCompletionQueue& queue, const std::function<void()>& ready);

  struct Shared;

 private:
  std::unique_ptr<Shared> shared_;
};

}  // namespace pudica::api
