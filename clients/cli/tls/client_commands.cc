// pudica tls enroll, revoke
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "cli/tls/client_folder.h"
#include "cli/tls/client_grant.h"
#include "cli/tls/clients_ca.h"
#include "cli/tls/commands.h"
#include "common/client_config.h"
#include "policy/tls_context.h"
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

Result<> enroll(const Globals& globals, const ClientArguments& given) {
  const ca::Holder client = PUDICA_TRY(client_named(given.name));
  const std::string identity = ca::names_of(client)[0];
  const ClientGrant grant = PUDICA_TRY(ClientGrant::parse(identity, given.keys, given.roles));
  PUDICA_TRY(check_destination(given));
  LocalDaemon daemon = PUDICA_TRY(LocalDaemon::find(globals, given.flags));
  ca::Authority authority = PUDICA_TRY(open_clients_ca(daemon));
  PUDICA_TRY(check_name_is_free(authority, client));
  const SettingsFile file = PUDICA_TRY(grant_file(daemon, client));
  if (!grant.is_given() && !file.exists()) {
    return usage_error("a new client needs --keys and --roles");
  }
  if (grant.is_given() && file.is_edited() && !grant.is_what_stands_in(file.path(), daemon)) {
    return file.left_alone();
  }

  const ca::Issued issued = PUDICA_TRY(write_client_folder(
      given.folder, daemon, authority, client, given.address, static_cast<int>(given.days)));
  PUDICA_TRY(daemon.make_drop_in_folder());
  Undo undo;
  PUDICA_TRY(undo.remember(file.path()));
  if (grant.is_given()) PUDICA_TRY(file.write(grant.text()));
  PUDICA_TRY(daemon.put_in_force(undo));
  PUDICA_TRY(warn_of_other_keys(authority, issued));
  if (!authority.key_id().empty() && grant.allows_use_of(authority.key_id())) {
    notice(cat("this client may use the CA's key ", quote(authority.key_id()),
               ", and so pose as any caller; narrow --keys unless that is meant"));
  }
  const std::vector<std::string> others = grant.files_besides(file.path(), daemon);
  for (const std::string& other : others) {
    notice(cat(identity, " also gets what a grant in ", quote(other), " gives it"));
  }

  const std::string expiry = format_time(ca::expiry_of(issued.certificate.get()));
  if (globals.json) {
    return print_json({{"identity", identity},
                       {"expires", expiry},
                       {"folder", given.folder},
                       {"grant", file.path()},
                       {"other_grants", others},
                       {"in_force", daemon.running.has_value()}});
  }
  return print(cat("Enrolled ", identity, " until ", expiry, ", with the grant in ", file.path(),
                   ".\n", daemon.outcome(), "Move ", quote(given.folder),
                   ", which holds a private ",
                   "key, to the client, and point PUDICA_CLIENT_CONFIG at its client.toml.\n"));
}

// Whether there was one to remove.
Result<bool> remove_grant(const LocalDaemon& daemon, const ca::Holder& client) {
  const SettingsFile file = PUDICA_TRY(grant_file(daemon, client));
  if (file.is_edited()) notice(cat(quote(file.path()), " was edited, so it is yours to remove"));
  if (!file.exists() || file.is_edited()) return false;
  if (unlink(file.path().c_str()) != 0) {
    const int cause = errno;
    return system_error(cat("cannot remove ", quote(file.path())), cause);
  }
  PUDICA_TRY(sync_parent(file.path()));
  return true;
}

Error after(std::string_view preamble, Error error) {
  error.message.insert(0, preamble);
  return error;
}

// Each step is tried whatever became of the one before, and none is undone. The grant goes first,
// since that needs neither the CA's key nor free disk.
Result<> revoke_client(const Globals& globals, const ClientArguments& given) {
  const ca::Holder client = PUDICA_TRY(client_named(given.name));
  LocalDaemon daemon = PUDICA_TRY(LocalDaemon::find_despite_faults(globals, given.flags));
  const Result<bool> removal = remove_grant(daemon, client);
  if (!removal.ok()) notice(removal.error().message);
  const bool removed = removal.ok() && *removal;
  const Result<size_t> count = revoke_certificates(daemon, client);
  const Result<> reloaded = daemon.reload();

  if (!count.ok()) {
    if (!removed) return count.error();
    return after(reloaded.ok() ? "its grant is gone, but it is not revoked yet: "
                               : "its grant is removed, but it may still have access: ",
                 count.error());
  }
  // A daemon that refuses its settings still takes a new CRL, if all its TLS files are good.
  if (!reloaded.ok() && (reloaded.error().reason != "BAD_CONFIG" ||
                         !policy::TlsContext::load(daemon.config.tls).ok())) {
    return after("it is in the CRL, but may still have access: ", reloaded.error());
  }
  if (!reloaded.ok()) {
    notice(cat("the daemon cannot reload: ", reloaded.error().message));
  } else if (daemon.fault) {
    notice(daemon.fault->message);
  }
  if (globals.json) {
    return print_json({{"revoked", *count}, {"in_force", daemon.running && reloaded.ok()}});
  }
  return print(cat("Revoked ", *count, *count == 1 ? " certificate" : " certificates", " of ",
                   ca::names_of(client)[0], removed ? ", and removed its grant" : "", ".\n",
                   reloaded.ok() ? daemon.outcome()
                                 : "The daemon reads its CRL all the same, but keeps its old "
                                   "grants until `pudica reload` succeeds.\n"));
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
