#include "reloader.h"

#include <sys/stat.h>

#include <cerrno>

#include "config/load.h"
#include "policy/tls_context.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica {
namespace {

// It changes when a file is written, replaced or reached through another link.
std::string stamp_of(const policy::TlsFiles& files) {
  std::string stamp;
  for (const std::string& path : {files.certificate, files.key, files.client_ca, files.crl}) {
    struct stat facts {};
    if (stat(path.c_str(), &facts) != 0) facts = {};
    stamp += cat(facts.st_ino, " ", facts.st_size, " ", facts.st_ctim.tv_sec, " ",
                 facts.st_ctim.tv_nsec, ",");
  }
  return stamp;
}

bool names_a_uid(const policy::Rules& rules) {
  for (const policy::Grant& grant : rules.grants) {
    for (const policy::Pattern& identity : grant.identities) {
      if (identity.stem.empty() || identity.stem.starts_with("uid:")) return true;
    }
  }
  for (const policy::ApprovalRule& rule : rules.approvals) {
    for (const policy::Names& person : rule.approvers) {
      if (std::ranges::any_of(person, [](const auto& name) { return name.starts_with("uid:"); })) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

Result<> Reloader::start() { return apply(config_); }

Result<> Reloader::apply(const config::Config& wanted, api::Server* server) {
  policy::CallerResolver::Settings settings{std::make_shared<policy::Rules>(wanted.rules)};
  const std::string stamp =
      stamp_of(wanted.tls);  // First, so that a change meanwhile is seen later.
  if (!wanted.server.listen.empty())
    settings.tls = PUDICA_TRY(policy::TlsContext::load(wanted.tls));
  if (server != nullptr) PUDICA_TRY(server->listen_on(wanted.server.listen));
  resolver_.configure(std::move(settings));
  config_.rules = wanted.rules;
  config_.tls = wanted.tls;
  config_.server.listen = wanted.server.listen;
  tls_stamp_ = stamp;
  tls_ok_ = true;
  return {};
}

Result<> Reloader::set_socket_mode() const {
  const std::string& socket = config_.server.socket;
  if (chmod(socket.c_str(), names_a_uid(config_.rules) ? 0666 : 0600) == 0) return {};
  return system_error(cat("cannot set the mode of ", socket), errno);
}

Result<Reloader::Reloaded> Reloader::reload_config(api::Server& server) {
  const config::Config fresh = PUDICA_TRY(config::load(flags_));
  PUDICA_TRY(apply(fresh, &server));
  const bool needs_restart = fresh.fixed_settings != config_.fixed_settings;
  if (needs_restart) {
    log_warning(
        "settings other than grants, quotas, approvals and [tls] changed; they need a restart");
  }
  if (const Result<> set = set_socket_mode(); !set.ok()) log_warning(set.error().message);
  return Reloaded{fresh.facts, needs_restart};
}

Result<Reloader::Reloaded> Reloader::reload(api::Server& server) {
  const std::lock_guard lock(mutex_);
  Result<Reloaded> reloaded = reload_config(server);
  config_ok_ = reloaded.ok();
  return reloaded;
}

void Reloader::watch_tls_files() {
  const std::lock_guard lock(mutex_);
  if (config_.server.listen.empty()) return;
  const std::string stamp = stamp_of(config_.tls);
  if (stamp == std::exchange(tls_stamp_, stamp)) return;
  const Result<> applied = apply(config_);
  tls_ok_ = applied.ok();
  if (applied.ok()) {
    log_info("the TLS files changed, and the new ones are in force");
  } else {
    log_error(cat("the TLS files changed, but the old ones stay: ", applied.error().message));
  }
}

}  // namespace pudica
