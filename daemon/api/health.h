// grpc.health.v1.Health, on the queues that serve the API.
#pragma once

#include <memory>

namespace grpc {
class ServerCompletionQueue;
class Service;
}  // namespace grpc

namespace pudica::api {

// gRPC's own brings threads that poll every socket, and each call would then pass through them.
class Health {
 public:
  Health();
  Health(const Health&) = delete;
  Health& operator=(const Health&) = delete;
  ~Health();

  // To be registered with the server.
  grpc::Service& grpc_service();

  // Its calls arrive as Events on this queue, until that is shut down.
  void await_calls(grpc::ServerCompletionQueue& queue);

  // It starts as NOT_SERVING, and after stop() stays so.
  void set_serving(bool serving);
  void stop();

  struct Shared;

 private:
  std::unique_ptr<Shared> shared_;
};

}  // namespace pudica::api
