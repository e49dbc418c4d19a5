// Calls to the daemon from a program that outlives it, and from any thread.
#pragma once

#include <mutex>
#include <optional>

#include "cli/core/client.h"

namespace pudica::cli::agent {

class DaemonLink {
 public:
  explicit DaemonLink(Globals globals);

  // While the daemon is unavailable, as during a restart, it tries again for a few seconds.
  Result<> call(const std::string& method, const Client::Message& request,
                Client::Message& response);
  Result<> call_once(const std::string& method, const Client::Message& request,
                     Client::Message& response);

 private:
  Result<Client> client();

  const Globals globals_;
  std::mutex mutex_;
  std::optional<Client> client_;
};

}  // namespace pudica::cli::agent
