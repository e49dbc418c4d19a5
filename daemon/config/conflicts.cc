#include "config/conflicts.h"

#include <sys/un.h>

#include <filesystem>
#include <map>

#include "shared/base/text.h"
#include "store/backends/etcd_tls.h"
#include "store/replication/root.h"

namespace pudica::config {
namespace {

Result<> check_requirements(const Config& config) {
  const auto unmet = [](std::string_view requirement, std::string_view why) {
    return bad_config(
        cat(requirement, " is required, but ", why, "; to run with less, change `require`"));
  };
  if (config.required.debug_registers && config.backend == Backend::kUser) {
    return unmet("debug-registers", "the user backend was chosen");
  }
  if (config.required.registers_only && config.helper.engine == PUDICA_ENGINE_PORTABLE) {
    return unmet("registers-only", "the portable engine was chosen");
  }
  if (config.required.transactional && !config.helper.transactions) {
    return unmet("transactional", "transactions are set to off");
  }
  return {};
}

Result<> check_paths(const Config& config) {
  const std::string control = config.server.socket + ".control";
  if (control.size() >= sizeof(sockaddr_un::sun_path)) {
    return bad_config(cat(quote(control), " is too long for a socket; choose a shorter path"));
  }
  std::map<std::string_view, std::filesystem::path> paths = {{"the socket", config.server.socket},
                                                             {"the control socket", control},
                                                             {"the audit log", config.audit.path}};
  if (config.store.etcd.empty()) paths["the store"] = config.store.path;
  if (config.store.tpm.empty()) paths["the anchor"] = config.store.anchor_file;
  std::map<std::filesystem::path, std::string_view> owners;
  for (const auto& [owner, path] : paths) {
    const auto [first, is_new] = owners.emplace((path / "").lexically_normal(), owner);
    if (is_new || path.empty()) continue;
    return bad_config(cat(first->second, " and ", owner, " are both at ", quote(path.string()),
                          "; give each a path of its own"));
  }
  return {};
}

// Whether the first, once it is bound, keeps the second from being bound.
bool takes_port_of(std::string_view first, std::string_view second) {
  const auto port = [](std::string_view address) {
    return parse_number(address.substr(address.rfind(':') + 1));
  };
  const auto host = [](std::string_view address) { return address.substr(0, address.rfind(':')); };
  if (port(first) != port(second) || port(first) == 0) return false;
  const bool second_is_ipv4 = host(second).find_first_not_of("0123456789.") == std::string::npos;
  return host(first) == host(second) || (host(first) == "0.0.0.0" && second_is_ipv4) ||
         (host(first) == "[::]" && second.starts_with('['));
}

Result<> check_ports(const Config& config) {
  std::vector<std::string> addresses = config.server.listen;
  if (!config.metrics.empty()) addresses.push_back(config.metrics);
  for (const std::string& one : addresses) {
    for (const std::string& other : addresses) {
      if (&one == &other || !takes_port_of(one, other)) continue;
      return bad_config(
          cat("cannot listen on both ", quote(one), " and ", quote(other), "; change a port"));
    }
  }
  return {};
}

Result<> check_store(const store::Options& store) {
  if (!store.root.empty() && (store.etcd.empty() || !store::parse_root(store.root))) {
    return bad_config(
        "`root` is for a store in etcd; copy it whole from `pudica status` on a node");
  }
  if (!store.etcd.empty()) PUDICA_TRY(store::read_etcd_tls(store));
  return {};
}

}  // namespace

Result<> check_conflicts(const Config& config) {
  PUDICA_TRY(check_requirements(config));
  PUDICA_TRY(check_paths(config));
  PUDICA_TRY(check_ports(config));
  return check_store(config.store);
}

}  // namespace pudica::config
