// The life of every gRPC call on a completion queue, whatever its method.
#pragma once

#include <atomic>
#include <functional>

#include "api/connections/table.h"
#include "api/endpoint.h"
#include "policy/caller_resolver.h"

struct grpc_completion_queue;
struct grpc_server;

namespace pudica::api {

// What the queues of one server share.
struct CallContext {
  Endpoints endpoints;
  policy::CallerResolver& resolver;
  ConnectionTable& connections;
  ConnectionTable::OnBound on_bound;
  std::chrono::seconds idle_limit;
  grpc_server* server = nullptr;
  size_t upload_slots = 1;  // on each queue
  // gRPC aborts if a call starts anything on a queue that is shut down, and even a cancelled call
  // has still to finish. So shut them down only once this is zero.
  std::atomic<int> live_calls = 0;
};

Holder holder_of(const policy::Caller& caller);

// Serves this queue, which no other thread may poll, until it is shut down. `ready` is called once
// the server may be.
void serve_calls(CallContext& context, grpc_completion_queue* queue,
                 const std::function<void()>& ready);

}  // namespace pudica::api
