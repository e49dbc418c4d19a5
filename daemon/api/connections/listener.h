// Listening sockets. The daemon accepts connections itself, to learn their uid and to limit them.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "api/connections/connection.h"
#include "api/connections/options.h"
#include "shared/base/file.h"

namespace pudica::api {

class Listener {
 public:
  using Accepted = std::function<void(Fd socket, const Peer& peer)>;

  // A stale socket file is replaced, so open the store first: that keeps a second daemon out.
  // The socket starts out open to its owner alone.
  static Result<std::unique_ptr<Listener>> open(const ServerOptions& options);
  Listener() = default;
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  // Accepts on a thread of its own from now on.
  void start(Accepted accepted);

  // As clients write them, with the ports that were taken.
  [[nodiscard]] const std::vector<std::string>& endpoints() const { return endpoints_; }

 private:
  Result<> open_local(const std::string& path);
  Result<> open_remote(const std::string& address);
  void accept_until_stopped(const Accepted& accepted);

  std::string path_;
  std::vector<Fd> sockets_;
  std::vector<std::string> endpoints_;
  Fd stop_;
  std::thread thread_;
};

}  // namespace pudica::api
