// Listening sockets. The daemon accepts connections itself, to learn their uid and to limit them.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "api/connections/connection.h"
#include "api/connections/options.h"
#include "shared/base/socket_file.h"

namespace pudica::api {

// Safe to call from any thread.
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

  // Makes these the TCP addresses, or on failure keeps the old ones. Connections stay open.
  Result<> listen_on(const std::vector<std::string>& addresses);

  // As clients write them, with the ports that were taken. The Unix socket is first.
  [[nodiscard]] std::vector<std::string> endpoints() const;

 private:
  struct Port {
    std::string address;   // as configured
    std::string endpoint;  // with the port that was taken
    Fd socket;
  };

  static Result<Port> open_port(const std::string& address);
  Result<> change_ports(const std::vector<std::string>& addresses);
  void reopen_closed_ports();
  void start_thread();
  void stop_thread();
  void accept_until_stopped() const;

  mutable std::mutex mutex_;
  // The thread reads these without the lock, so they change only while it is stopped.
  std::optional<SocketFile> local_;
  std::vector<Port> ports_;
  Accepted accepted_;
  Fd stop_;
  std::thread thread_;
};

}  // namespace pudica::api
