// The gRPC server: a Unix socket, and TCP with mutual TLS.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "api/connections/options.h"
#include "api/service.h"
#include "policy/caller_resolver.h"

namespace pudica::api {

class Server {
 public:
  // Takes its addresses, but lets nobody in before accept(). Health starts as NOT_SERVING.
  // Each TLS handshake uses the certificates that `resolver` has at that moment.
  static Result<std::unique_ptr<Server>> open(const ServerOptions& options, Service& service,
                                              policy::CallerResolver& resolver,
                                              observe::Metrics& metrics);
  // Stops listening, lets the requests in flight finish, and closes the connections.
  virtual ~Server() = default;

  virtual void accept() = 0;

  // The rest are safe to call from any thread.
  // Makes these the TCP addresses, or on failure keeps the old ones.
  virtual Result<> listen_on(const std::vector<std::string>& addresses) = 0;
  [[nodiscard]] virtual std::vector<std::string> endpoints() const = 0;
  virtual void set_serving(bool serving) = 0;
  virtual size_t connections() = 0;
};

}  // namespace pudica::api
