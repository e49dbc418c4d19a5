// Keeps the resolver's rules and TLS files up to date. A bad file leaves the old ones in force.
#pragma once

#include <atomic>
#include <string>

#include "config/config.h"
#include "policy/caller_resolver.h"

namespace pudica {

// Only is_current() may be called from a second thread.
class Reloader {
 public:
  Reloader(config::Flags flags, config::Config config, policy::CallerResolver& resolver)
      : flags_(std::move(flags)), config_(std::move(config)), resolver_(resolver) {}

  // Gives the resolver its first settings.
  Result<> start();

  // Reads the config and the TLS files again, and logs the outcome.
  void reload();

  // Reads the TLS files again if they have changed.
  void watch_tls_files();

  // Whether what is in force is what the files said when they were last read.
  [[nodiscard]] bool is_current() const { return config_ok_ && tls_ok_; }

  // Lets other users connect to the socket if, and only if, a grant can apply to them.
  Result<> set_socket_mode() const;

 private:
  Result<> apply(const policy::Rules& rules, const policy::TlsFiles& tls);
  Result<> reload_config();

  const config::Flags flags_;
  config::Config config_;
  policy::CallerResolver& resolver_;
  std::string tls_stamp_;
  std::atomic<bool> config_ok_{true};
  std::atomic<bool> tls_ok_{true};
};

}  // namespace pudica
