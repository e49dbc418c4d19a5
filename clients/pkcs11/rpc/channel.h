// Calls that outlast dead connections, restarts and the loss of a node.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "pkcs11/rpc/connection.h"

namespace pudica::pkcs11 {

// Thread-safe: each call in flight has a connection of its own, which is kept for later calls.
class Channel {
 public:
  Channel(const client::Config& config, std::shared_ptr<Credentials> credentials);

  // Repeats the call, from one endpoint to the next, until it has a final answer or its time is up.
  // So the request must be safe to repeat. `at_least` raises the configured timeout.
  Result<std::string> call(std::string_view method, std::string_view request,
                           std::chrono::milliseconds at_least = {});

  void drop_connections();

 private:
  // `share` is how long the endpoint may stay silent if there is something else to try.
  Result<std::string> attempt(size_t endpoint, std::string_view method, std::string_view request,
                              Clock::duration share, Deadline deadline);
  std::unique_ptr<Connection> take_idle(size_t endpoint);

  const client::Config config_;
  const std::shared_ptr<Credentials> credentials_;
  std::atomic<size_t> preferred_ = 0;  // The endpoint that answered last.
  std::mutex mutex_;
  std::vector<std::vector<std::unique_ptr<Connection>>> idle_;  // For each endpoint.
};

}  // namespace pudica::pkcs11
