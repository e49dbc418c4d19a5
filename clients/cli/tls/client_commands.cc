// pudica tls enroll, revoke
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "cli/tls/client_folder.h"
#include "cli/tls/commands.h"
#include "common/client_config.h"
#include "config/access.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace tls {
namespace {

struct ClientArguments {
  config::Flags flags;
  std::string name;
  std::vector<std::string> keys;
  std::vector<std::string> roles;
  std::string folder;
  std::string address;
  uint32_t days = ca::kCertificateDays;
};

// Grants ignore the case of a DNS name, so two names that differ only in that are one client.
Result<ca::Holder> client_named(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  PUDICA_TRY(ca::check_name(name));
  ca::Holder client{.common_name = name, .dns_names = {name}};
  PUDICA_TRY(ca::alternative_names(client));
  return client;
}

Result<SettingsFile> grant_file(const LocalDaemon& daemon, const ca::Holder& client) {
  return SettingsFile::read(daemon.path(cat("client-", client.common_name, ".toml")));
}

std::vector<std::string> items_in(const std::vector<std::string>& lists) {
  if (lists.empty()) return {};
  std::vector<std::string> items = split(join(lists, ","), ',');
  for (std::string& item : items) {
    item.erase(item.find_last_not_of(' ') + 1).erase(0, item.find_first_not_of(' '));
  }
  return items;
}

// Empty if none was given.
Result<std::string> grant_for(const ca::Holder& client, const ClientArguments& given) {
  const std::vector<std::string> keys = items_in(given.keys);
  const std::vector<std::string> roles = items_in(given.roles);
  if (keys.empty() != roles.empty()) return usage_error("--keys and --roles go together");
  if (keys.empty()) return std::string();
  for (const std::string& text : keys) {
    const Result<policy::Pattern> pattern = config::parse_key_pattern(text);
    if (!pattern.ok()) return usage_error("--keys " + pattern.error().message);
  }
  if (const Result<policy::Roles> known = config::parse_roles(roles); !known.ok()) {
    return usage_error("--roles " + known.error().message);
  }
  return cat("[[grant]]\n", setting("identities", ca::names_of(client)), setting("keys", keys),
             setting("roles", roles));
}

Result<> check_destination(const ClientArguments& given) {
  if (given.folder.empty() || given.folder == "-") return usage_error("-o takes a folder");
  if (given.address.empty()) return {};
  const auto endpoints = client::parse_endpoints(given.address);
  if (endpoints.ok() && endpoints->size() == 1 && endpoints->front().text == given.address &&
      !endpoints->front().is_unix() && is_printable(given.address)) {
    return {};
  }
  return usage_error(cat("--address must be HOST:PORT, not ", quote(given.address)));
}

// The one that the daemon believes, be it from `tls setup` or from `ca init`.
Result<ca::Authority> open_clients_ca(const LocalDaemon& daemon) {
  if (daemon.config.server.listen.empty()) {
    return Error{Category::kFailedPrecondition, "BAD_CONFIG",
                 "the daemon does not serve TLS; run `pudica tls setup` first"};
  }
  std::error_code ignored;
  const std::filesystem::path trusted =
      weakly_canonical(std::filesystem::absolute(daemon.config.tls.client_ca, ignored), ignored);
  if (trusted.filename() != "ca.pem" || !ca::file_exists(trusted.parent_path() / "issued")) {
    return Error{Category::kFailedPrecondition, "BAD_CONFIG",
                 cat(quote(daemon.config.tls.client_ca), " is not in a folder of `pudica ca`, so ",
                     "certificates are for your own CA to issue and revoke; grants can go in ",
                     quote(daemon.path("")))};
  }
  return ca::Authority::open(trusted.parent_path(), daemon.globals);
}

Result<> check_name_is_free(const ca::Authority& authority, const ca::Holder& client) {
  const auto is_another = [&](const ca::Issued& each) {
    return each.in_force() && each.holder != client;
  };
  if (!ca::file_exists(authority.path(client.common_name, ".key")) &&
      std::ranges::none_of(PUDICA_TRY(authority.issued_to(client.common_name)), is_another)) {
    return {};
  }
  return Error{Category::kAlreadyExists, "INVALID_ARGUMENT",
               cat(quote(client.common_name), " is taken by the daemon or by a holder from ",
                   "`pudica ca issue`; choose another name")};
}

Result<> warn_of_other_keys(const ca::Authority& authority, const ca::Issued& issued) {
  const std::string& name = issued.holder.common_name;
  const auto has_another_key = [&](const ca::Issued& each) {
    return each.in_force() && !each.is_for(X509_get0_pubkey(issued.certificate.get()));
  };
  if (std::ranges::any_of(PUDICA_TRY(authority.issued_to(name)), has_another_key)) {
    notice(cat("an earlier key of ", quote(name), " stays good until its certificate expires; to ",
               "end that, run `pudica tls revoke` and enroll it again"));
  }
  return {};
}

void warn_of_ca_key(const ca::Authority& authority, const ClientArguments& given) {
  const auto covers_it = [&](const std::string& text) {
    return config::parse_key_pattern(text)->matches(authority.key_id());
  };
  if (!authority.key_id().empty() &&
      (*config::parse_roles(items_in(given.roles)) & policy::kUse) != 0 &&
      std::ranges::any_of(items_in(given.keys), covers_it)) {
    notice(cat("this client may use the CA's key ", quote(authority.key_id()),
               ", and so pose as any caller; narrow --keys unless that is meant"));
  }
}

Result<> enroll(const Globals& globals, const ClientArguments& given) {
  const ca::Holder client = PUDICA_TRY(client_named(given.name));
  const std::string grant = PUDICA_TRY(grant_for(client, given));
  PUDICA_TRY(check_destination(given));
  LocalDaemon daemon = PUDICA_TRY(LocalDaemon::find(globals, given.flags));
  ca::Authority authority = PUDICA_TRY(open_clients_ca(daemon));
  PUDICA_TRY(check_name_is_free(authority, client));
  const SettingsFile file = PUDICA_TRY(grant_file(daemon, client));
  if (grant.empty() && !file.exists()) {
    return usage_error("a new client needs --keys and --roles");
  }
  if (!grant.empty()) PUDICA_TRY(file.check_writable(grant));

  const ca::Issued issued = PUDICA_TRY(write_client_folder(
      given.folder, daemon, authority, client, given.address, static_cast<int>(given.days)));
  PUDICA_TRY(daemon.make_drop_in_folder());
  Undo undo;
  PUDICA_TRY(undo.remember(file.path()));
  if (!grant.empty()) PUDICA_TRY(file.write(grant));
  PUDICA_TRY(daemon.put_in_force(undo));
  PUDICA_TRY(warn_of_other_keys(authority, issued));
  warn_of_ca_key(authority, given);

  const std::string identity = ca::names_of(client)[0];
  const std::string expiry = format_time(ca::expiry_of(issued.certificate.get()));
  if (globals.json) {
    return print_json({{"identity", identity},
                       {"expires", expiry},
                       {"folder", given.folder},
                       {"grant", file.path()},
                       {"in_force", daemon.running.has_value()}});
  }
  return print(cat("Enrolled ", identity, " until ", expiry, ", with the grant in ", file.path(),
                   ".\n", daemon.outcome(), "Move ", quote(given.folder),
                   ", which holds a private ",
                   "key, to the client, and point PUDICA_CLIENT_CONFIG at its client.toml.\n"));
}

Result<size_t> revoke_certificates(const LocalDaemon& daemon, const std::string& name) {
  ca::Authority authority = PUDICA_TRY(open_clients_ca(daemon));
  const auto is_server = [](const ca::Issued& each) { return each.holder.server; };
  if (std::ranges::any_of(PUDICA_TRY(authority.issued_to(name)), is_server)) {
    return Error{Category::kInvalidArgument, "INVALID_ARGUMENT",
                 cat(quote(name), " is a daemon, not a client; `pudica ca list` shows the names")};
  }
  const size_t count = PUDICA_TRY(authority.revoke(name));
  const std::string list = authority.path("crl", ".pem");
  std::error_code ignored;
  if (std::filesystem::equivalent(list, daemon.config.tls.crl, ignored)) return count;
  return Error{Category::kFailedPrecondition, "BAD_CONFIG",
               cat("the daemon does not read ", quote(list), "; make that the `crl` in [tls]")};
}

// The grant goes first and stays gone, since that needs neither the CA's key nor free disk.
Result<> revoke_client(const Globals& globals, const ClientArguments& given) {
  const ca::Holder client = PUDICA_TRY(client_named(given.name));
  LocalDaemon daemon = PUDICA_TRY(LocalDaemon::find(globals, given.flags));
  const SettingsFile file = PUDICA_TRY(grant_file(daemon, client));
  const bool removes = file.exists() && !file.is_edited();
  if (removes && unlink(file.path().c_str()) != 0) {
    const int cause = errno;
    return system_error(cat("cannot remove ", quote(file.path())), cause);
  }
  if (removes) PUDICA_TRY(sync_parent(file.path()));
  if (file.is_edited()) notice(cat(quote(file.path()), " was edited, so it is yours to remove"));

  const Result<size_t> count = revoke_certificates(daemon, client.common_name);
  PUDICA_TRY(daemon.reload());
  if (!count.ok()) {
    Error error = count.error();
    if (removes) error.message = "its grant is gone, but it is not revoked yet: " + error.message;
    return error;
  }
  if (globals.json) {
    return print_json({{"revoked", *count}, {"in_force", daemon.running.has_value()}});
  }
  return print(cat("Revoked ", *count, *count == 1 ? " certificate" : " certificates", " of ",
                   ca::names_of(client)[0], removes ? ", and removed its grant" : "", ".\n",
                   daemon.outcome()));
}

}  // namespace
}  // namespace tls

void add_tls_client_commands(Command top) {
  const auto given = std::make_shared<tls::ClientArguments>();
  const auto add = [&](const char* name, const char* summary, auto work) {
    Command command = top.command("tls").command(name, summary);
    command.option("NAME", given->name, "The client, which grants and logs know as dns:NAME")
        .required();
    tls::LocalDaemon::add_options(command, given->flags);
    command.action([given, work](const Globals& globals) { return work(globals, *given); });
    return command;
  };

  Command command = add("enroll", "Give a client a certificate, a grant and settings", tls::enroll);
  command.option("--keys", given->keys, "A key's ID, or a beginning and *; several with commas")
      .placeholder("PATTERN");
  command.option("--roles", given->roles, "What it may do, out of use,read,manage,admin")
      .placeholder("LIST");
  command.option("-o,--output", given->folder, "The folder to copy to the client")
      .placeholder("FOLDER")
      .required();
  command.option("--address", given->address, "Where it reaches the daemon, if not as [tls] says")
      .placeholder("HOST:PORT");
  command.number("--days", given->days, ca::kDays, "How long its certificate lasts");
  command.details(
      "Run it again to renew the certificate. --keys and --roles then replace the grant, and\n"
      "without them it stays.");
  add("revoke", "Take a client's certificates and grant away", tls::revoke_client);
}

}  // namespace pudica::cli
