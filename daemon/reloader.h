// Keeps the rules, the TLS files and the listeners up to date. A bad file leaves the old ones in
// force.
#pragma once

#include <atomic>
#include <mutex>
#include <string>

#include "api/server.h"
#include "config/config.h"
#include "policy/caller_resolver.h"

namespace pudica {

// Once the daemon has started, it is safe to call from any thread.
class Reloader {
 public:
  Reloader(config::Flags flags, config::Config config, policy::CallerResolver& resolver)
      : flags_(std::move(flags)), config_(std::move(config)), resolver_(resolver) {}

  // Gives the resolver its first settings.
  Result<> start();

  struct Reloaded {
    observe::ConfigFacts facts;
    bool needs_restart = false;  // Some of the settings are not in force.
  };

  // Reads the config and the TLS files again.
  Result<Reloaded> reload(api::Server& server);

  // Reads the TLS files again if they have changed.
  void watch_tls_files();

  // Whether what is in force is what the files said when they were last read.
  [[nodiscard]] bool is_current() const { return config_ok_ && tls_ok_; }

  [[nodiscard]] const config::Flags& flags() const { return flags_; }

  // Lets other users connect to the socket if, and only if, a grant can apply to them.
  Result<> set_socket_mode() const;

 private:
  // With a server, it also moves the listeners. On failure nothing has changed.
  Result<> apply(const config::Config& wanted, api::Server* server = nullptr);
  Result<Reloaded> reload_config(api::Server& server);

  const config::Flags flags_;
  std::mutex mutex_;
  config::Config config_;
  policy::CallerResolver& resolver_;
  std::string tls_stamp_;
  std::atomic<bool> config_ok_{true};
  std::atomic<bool> tls_ok_{true};
};

}  // namespace pudica
