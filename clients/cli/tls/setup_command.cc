// pudica tls setup
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "cli/ca/authority.h"
#include "cli/core/client.h"
#include "cli/tls/address.h"
#include "cli/tls/clients_ca.h"
#include "cli/tls/commands.h"
#include "cli/tls/local_daemon.h"

namespace pudica::cli {
namespace tls {
namespace {

constexpr const char* kServerName = "pudicad";  // in the CA's folder

struct SetupArguments {
  config::Flags flags;
  std::vector<std::string> dns_names;
  std::vector<std::string> addresses;
  std::vector<std::string> listen;
  KeyChoice ca_key;
  uint32_t days = ca::kCertificateDays;
};

ca::Holder server_named(const std::vector<std::string>& hosts) {
  ca::Holder server{.common_name = kServerName, .server = true};
  for (const std::string& host : hosts) {
    (is_ip_address(host) ? server.addresses : server.dns_names).push_back(host);
  }
  return server;
}

Result<> check_listen(const std::vector<std::string>& addresses) {
  for (const std::string& address : addresses) {
    if (const Result<> checked = config::check_address(address); !checked.ok()) {
      return usage_error("--listen " + checked.error().message);
    }
    PUDICA_TRY(ca::alternative_names(server_named({Address::of(address).host})));
    if (std::ranges::count(addresses, address) > 1) {
      return usage_error(cat("--listen has ", quote(address), " twice"));
    }
  }
  return {};
}

// The names that were given, or else those of the certificate that there is.
Result<ca::Holder> choose_names(const SetupArguments& given, const std::string& certificate) {
  ca::Holder server = server_named(given.dns_names);
  std::ranges::copy(given.addresses, std::back_inserter(server.addresses));
  PUDICA_TRY(ca::alternative_names(server));
  if (!ca::names_of(server).empty()) return server;
  if (!ca::file_exists(certificate)) {
    return usage_error("--dns is required: the name by which clients reach this host");
  }
  return ca::holder_of(PUDICA_TRY(ca::load_certificate(certificate)).get());
}

std::string tls_table(const std::vector<std::string>& listen) {
  return cat("[tls]\n", setting("listen", listen),
             setting("certificate", cat("ca/", kServerName, ".pem")),
             setting("key", cat("ca/", kServerName, ".key")), setting("client_ca", "ca/ca.pem"),
             setting("crl", "ca/crl.pem"));
}

Result<ca::Authority> open_or_create_ca(const LocalDaemon& daemon, const KeyChoice& key) {
  const std::string folder = daemon.path("ca");
  if (ca::file_exists(folder + "/ca.pem")) {
    ca::Authority authority = PUDICA_TRY(ca::Authority::open(folder, daemon.globals));
    if (!key.id && !key.label) return authority;
    if (PUDICA_TRY(ca::choose_key(daemon.globals, key)).id() == authority.key_id())
      return authority;
    return Error{Category::kFailedPrecondition, "INVALID_ARGUMENT",
                 cat("the CA has another key already; to start again, and enroll every client ",
                     "anew, remove ", quote(daemon.path("")))};
  }
  ca::SigningKey signing_key = PUDICA_TRY(ca::choose_key(daemon.globals, key));
  PUDICA_TRY(daemon.make_drop_in_folder());
  PUDICA_TRY(make_folder(folder, 0755));
  ca::Authority authority =
      PUDICA_TRY(ca::Authority::create(folder, ca::kCaName, ca::kCaDays, std::move(signing_key)));
  notice(cat("made a CA. ", authority.key_warning()));
  return authority;
}

void warn_of_dropped_names(const std::string& certificate, const ca::Holder& server) {
  const Result<Certificate> old = ca::load_certificate(certificate);
  if (!old.ok()) return;
  for (const std::string& name : ca::names_of(ca::holder_of(old->get()))) {
    if (std::ranges::count(ca::names_of(server), name) > 0) continue;
    notice(cat("the new certificate lacks ", name, "; enroll again each client that expects it"));
  }
}

Result<ca::Issued> certify_daemon(const LocalDaemon& daemon, ca::Authority& authority,
                                  const ca::Holder& server, int days, Undo& undo) {
  const std::string key_path = authority.path(kServerName, ".key");
  const std::string certificate_path = authority.path(kServerName, ".pem");
  warn_of_dropped_names(certificate_path, server);
  PUDICA_TRY(undo.remember(key_path));
  PUDICA_TRY(undo.remember(certificate_path));
  ca::Issued issued = PUDICA_TRY(authority.certify(server, days, key_path));
  if (daemon.running && geteuid() == 0 && lchown(key_path.c_str(), daemon.running->uid, -1) != 0) {
    const int cause = errno;
    return system_error(cat("cannot give ", quote(key_path), " to the daemon's user"), cause);
  }
  return issued;
}

Result<> set_up(const Globals& globals, const SetupArguments& given) {
  PUDICA_TRY(check_listen(given.listen));
  LocalDaemon daemon = PUDICA_TRY(LocalDaemon::find(globals, given.flags));
  PUDICA_TRY(check_ca_folder(daemon.path("ca")));
  const SettingsFile file = PUDICA_TRY(SettingsFile::read(daemon.path("tls.toml")));
  const std::string& source = daemon.config.tls_source;
  const std::string certificate = daemon.path(cat("ca/", kServerName, ".pem"));
  if (!source.empty() && (source != file.path() || daemon.config.tls.certificate != certificate)) {
    return Error{Category::kFailedPrecondition, "BAD_CONFIG",
                 cat(quote(source), " has a [tls] table of your own, which is left alone; remove ",
                     "it first, or keep it and go on to `pudica tls enroll`")};
  }
  const ca::Holder server = PUDICA_TRY(choose_names(given, certificate));
  if (given.listen.empty() && source.empty()) return usage_error("--listen is required");
  if (!given.listen.empty() && file.is_edited() && given.listen != daemon.config.server.listen) {
    return file.left_alone();
  }

  ca::Authority authority = PUDICA_TRY(open_or_create_ca(daemon, given.ca_key));
  Undo undo;
  const ca::Issued issued =
      PUDICA_TRY(certify_daemon(daemon, authority, server, static_cast<int>(given.days), undo));
  PUDICA_TRY(undo.remember(file.path()));
  if (!given.listen.empty()) PUDICA_TRY(file.write(tls_table(given.listen)));
  PUDICA_TRY(daemon.put_in_force(undo));

  std::vector<std::string> listen =
      given.listen.empty() ? daemon.config.server.listen : given.listen;
  if (const auto& running = daemon.running; running && !running->endpoints.empty()) {
    listen.assign(running->endpoints.begin() + 1, running->endpoints.end());
  }
  const std::string expiry = format_time(ca::expiry_of(issued.certificate.get()));
  if (globals.json) {
    return print_json({{"listen", listen},
                       {"names", ca::names_of(server)},
                       {"expires", expiry},
                       {"ca", daemon.path("ca")},
                       {"in_force", daemon.running.has_value()}});
  }
  return print(cat("Set up mutual TLS on ", join(listen, ", "), " for ",
                   join(ca::names_of(server), ", "), ", good until ", expiry, ".\n",
                   daemon.outcome(), "`pudica tls enroll` lets a client in.\n"));
}

}  // namespace
}  // namespace tls

void add_tls_setup_command(Command top) {
  Command command = top.command("tls", "Serve other hosts, with mutual TLS")
                        .command("setup", "Make a CA and the daemon's certificate, and listen");
  const auto given = std::make_shared<tls::SetupArguments>();
  tls::LocalDaemon::add_options(command, given->flags);
  command.option("--dns", given->dns_names, "A name by which clients reach this host")
      .placeholder("NAME");
  command.option("--ip", given->addresses, "An address by which they do").placeholder("ADDRESS");
  command.option("--listen", given->listen, "Where to listen, such as 0.0.0.0:7443")
      .placeholder("HOST:PORT");
  const Option by_id =
      command.option("--ca-key", given->ca_key.id, "The CA signs with this key, not with a file")
          .placeholder("ID");
  command.option("--ca-label", given->ca_key.label, "That key's label, instead of its ID")
      .excludes(by_id);
  command.number("--days", given->days, ca::kDays, "How long the daemon's certificate lasts");
  command.details(
      "It writes only in the config's drop-in folder, FILE.d. Run it again to renew the\n"
      "certificate; names and addresses that are left out then stay as they are.");
  command.action([given](const Globals& globals) { return tls::set_up(globals, *given); });
}

}  // namespace pudica::cli
