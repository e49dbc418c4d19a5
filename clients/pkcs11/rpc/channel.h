// Calls that outlast dead connections, restarts and the loss of a node.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "common/http2/connection.h"

namespace pudica::pkcs11 {

struct CallOptions {
  // Endpoints take turns. Other calls keep to the first that works, and so see their own changes.
  bool spread = false;
  std::chrono::milliseconds at_least{0};  // Raises the configured timeout.
};

// While one exists, this thread's calls do not wait for a daemon to come: they try each endpoint
// once, and none that has just failed.
class WithoutWaiting {
 public:
  WithoutWaiting();
  WithoutWaiting(const WithoutWaiting&) = delete;
  WithoutWaiting& operator=(const WithoutWaiting&) = delete;
  ~WithoutWaiting();
};

// Whether any daemon has ever served this process, or its parent before the fork.
bool has_been_served();

// Thread-safe: each call in flight has a connection of its own, which is kept for later calls.
class Channel {
 public:
  Channel(const client::Config& config, std::shared_ptr<client::Credentials> credentials);

  // Repeats the call, from one endpoint to the next, until it has a final answer or its time is up.
  // So the request must be safe to repeat.
  Result<std::string> call(std::string_view method, std::string_view request,
                           CallOptions options = {});

  void drop_connections();

 private:
  struct Node {
    client::Endpoint endpoint;
    std::vector<std::unique_ptr<client::Connection>> idle;
    Clock::time_point resting_until;  // After a failure it is tried last, until then.
  };

  std::vector<Node*> nodes_to_try(bool spread);
  std::unique_ptr<client::Connection> take_idle(Node& node);
  // `share` is how long the node may stay silent if there is something else to try.
  Result<std::string> exchange(Node& node, std::string_view method, std::string_view request,
                               Clock::duration share, Clock::time_point deadline);
  void note_outcome(Node& node, bool failed, Clock::time_point start);

  const std::chrono::milliseconds timeout_;
  const std::string log_;
  const std::shared_ptr<client::Credentials> credentials_;
  std::mutex mutex_;
  std::vector<Node> nodes_;
  size_t turn_ = 0;
};

}  // namespace pudica::pkcs11
