#include "cli/tls/clients_ca.h"

#include <algorithm>
#include <filesystem>

#include "cli/tls/root_paths.h"
#include "policy/certificate_names.h"
#include "shared/base/text.h"

namespace pudica::cli::tls {
namespace {

Error unfit_settings(std::string message) {
  return {Category::kFailedPrecondition, "BAD_CONFIG", std::move(message)};
}

bool same_file(const std::string& left, const std::string& right) {
  std::error_code ignored;
  return std::filesystem::equivalent(left, right, ignored);
}

bool can_call_as(const ca::Issued& issued, const ca::Holder& client) {
  return !issued.holder.server &&
         std::ranges::count(policy::names_in(issued.certificate.get()), names_of(client)[0]) > 0;
}

Result<std::string> folder_of_clients_ca(const LocalDaemon& daemon) {
  const std::string& client_ca = daemon.config.tls.client_ca;
  if (daemon.config.server.listen.empty() || client_ca.empty()) {
    return daemon.fault.value_or(
        unfit_settings("the daemon does not serve TLS; run `pudica tls setup` first"));
  }
  PUDICA_TRY(check_only_root_controls(client_ca));
  std::error_code ignored;
  const std::filesystem::path trusted =
      weakly_canonical(std::filesystem::absolute(client_ca, ignored), ignored);
  if (trusted.filename() != "ca.pem" || !ca::file_exists(trusted.parent_path() / "issued")) {
    return unfit_settings(cat(quote(client_ca), " is not in a folder of `pudica ca`, so ",
                              "certificates are for your own CA to issue and revoke; grants can ",
                              "go in ", quote(daemon.path(""))));
  }
  return trusted.parent_path().string();
}

Result<ca::Authority> open_ca(const std::string& folder, const LocalDaemon& daemon) {
  PUDICA_TRY(check_ca_folder(folder));
  return ca::Authority::open(folder, daemon.globals);
}

Result<size_t> revoke_in(const std::string& folder, const LocalDaemon& daemon,
                         const ca::Holder& client) {
  const std::string& name = client.common_name;
  ca::Authority authority = PUDICA_TRY(open_ca(folder, daemon));
  bool names_a_daemon = false;
  std::vector<ca::Holder> others;
  Result<size_t> count = authority.revoke(name, [&](const ca::Issued& each) {
    const bool has_name = each.holder.common_name == name;
    names_a_daemon |= has_name && each.holder.server;
    const bool is_theirs = can_call_as(each, client) || (has_name && !each.holder.server);
    if (is_theirs && each.in_force() && each.holder != client) others.push_back(each.holder);
    return is_theirs;
  });
  if (!count.ok() && count.error().reason == "NOT_FOUND" && names_a_daemon) {
    return Error{Category::kInvalidArgument, "INVALID_ARGUMENT",
                 cat(quote(name), " is a daemon, not a client; `pudica ca list` shows the names")};
  }
  if (!count.ok()) return count;
  for (const ca::Holder& holder : others) {
    notice(cat("revoked the certificate that `pudica ca` issued to ", quote(holder.common_name),
               " for ", join(names_of(holder), ", ")));
  }
  return count;
}

}  // namespace

Result<> check_ca_folder(const std::string& folder) {
  PUDICA_TRY(check_only_root_controls(folder));
  return check_only_root_controls(folder + "/issued");
}

Result<ca::Authority> open_clients_ca(const LocalDaemon& daemon) {
  return open_ca(PUDICA_TRY(folder_of_clients_ca(daemon)), daemon);
}

Result<> check_name_is_free(const ca::Authority& authority, const ca::Holder& client) {
  const std::string& name = client.common_name;
  const auto taken_by = [&](const std::string& holder) {
    return Error{Category::kAlreadyExists, "INVALID_ARGUMENT",
                 cat(quote(name), " is taken by ", holder, "; choose another name")};
  };
  for (const ca::Issued& each : PUDICA_TRY(authority.list())) {
    if (each.in_force() && each.holder != client &&
        (each.holder.common_name == name || can_call_as(each, client))) {
      return taken_by(cat("the certificate of ", quote(each.holder.common_name), " for ",
                          join(names_of(each.holder), ", ")));
    }
  }
  if (!ca::file_exists(authority.path(name, ".key"))) return {};
  return taken_by("the daemon or by a holder from `pudica ca issue`");
}

Result<size_t> revoke_certificates(const LocalDaemon& daemon, const ca::Holder& client) {
  const Result<std::string> folder = folder_of_clients_ca(daemon);
  // The fault may be in [tls] itself, while the daemon goes on with what `tls setup` made.
  const std::string from_setup = daemon.path("ca");
  if (daemon.fault && ca::file_exists(from_setup) &&
      !(folder.ok() && same_file(*folder, from_setup)) &&
      revoke_in(from_setup, daemon, client).ok()) {
    notice(cat("revoked it in ", quote(from_setup), ", in case the daemon still uses that CA"));
  }
  if (!folder.ok()) return folder.error();
  const size_t count = PUDICA_TRY(revoke_in(*folder, daemon, client));
  const std::string list = *folder + "/crl.pem";
  if (same_file(list, daemon.config.tls.crl)) return count;
  return unfit_settings(
      cat("the daemon does not read ", quote(list), "; make that the `crl` in [tls]"));
}

}  // namespace pudica::cli::tls
