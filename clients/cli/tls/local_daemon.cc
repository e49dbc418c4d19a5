#include "cli/tls/local_daemon.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/tls/commands.h"
#include "cli/tls/root_paths.h"
#include "config/drop_ins.h"
#include "config/file.h"
#include "config/load.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

Result<unseal::DaemonSetup> explain_old_daemon(Result<unseal::DaemonSetup> answer) {
  if (answer.ok() || answer.error().category != Category::kUnimplemented) return answer;
  return Error{Category::kUnimplemented, "BAD_PARAMETERS",
               "the running pudicad is too old for this command; upgrade and restart it"};
}

unseal::ControlClient control_of(const std::string& socket) {
  return unseal::ControlClient(socket + ".control");
}

bool same_place(const std::filesystem::path& left, const std::filesystem::path& right) {
  std::error_code ignored;
  const auto place = [&](const std::filesystem::path& path) {
    return weakly_canonical(absolute(path, ignored) / "x", ignored);
  };
  return place(left) == place(right);
}

bool names_daemon(const config::Flags& given, const config::Flags& own) {
  return (given.dev_folder.empty() || same_place(given.dev_folder, own.dev_folder)) &&
         (given.config_file.empty() || same_place(drop_in_folder(given), drop_in_folder(own)));
}

// A config that names no socket may be a development daemon's, which the client's settings find.
Result<std::string> socket_for(const Globals& globals, const std::string& socket) {
  if (!globals.endpoint.empty() || socket.empty()) return local_socket(globals);
  if (socket != config::defaults("").server.socket) return socket;
  const Result<std::string> of_client = local_socket(globals);
  return of_client.ok() ? *of_client : socket;
}

}  // namespace

namespace tls {

void LocalDaemon::add_options(Command& command, config::Flags& flags) {
  command.option("--config", flags.config_file, "The daemon's config (default: ask the daemon)")
      .placeholder("FILE");
  command.option("--dev", flags.dev_folder, "The folder of a development daemon")
      .placeholder("DIR");
}

Result<LocalDaemon> LocalDaemon::find(const Globals& globals, const config::Flags& flags) {
  LocalDaemon daemon = PUDICA_TRY(find_despite_faults(globals, flags));
  if (daemon.fault) return *daemon.fault;
  return daemon;
}

Result<LocalDaemon> LocalDaemon::find_despite_faults(const Globals& globals,
                                                     const config::Flags& flags) {
  umask(022);  // The daemon's user must be able to read what root writes for it.
  LocalDaemon daemon;
  const bool is_named = !drop_in_folder(flags).empty();
  if (is_named) PUDICA_TRY(daemon.read_settings(flags));
  daemon.socket_ = PUDICA_TRY(socket_for(globals, is_named ? daemon.config.server.socket : ""));
  daemon.globals = globals;
  daemon.globals.endpoint = "unix:" + daemon.socket_;

  const auto setup = explain_old_daemon(control_of(daemon.socket_).describe_setup());
  if (setup.ok()) {
    PUDICA_TRY(daemon.meet(*setup));
  } else if (setup.error().reason != "UNREACHABLE" || !is_named) {
    return setup.error();
  }
  return daemon;
}

Result<> LocalDaemon::meet(const unseal::DaemonSetup& setup) {
  const config::Flags own{.config_file = setup.config_file, .dev_folder = setup.dev_folder};
  const std::string daemon = cat("the daemon at ", quote(socket_));
  if (!names_daemon(flags_, own)) {
    const std::string flag = own.config_file.empty() ? "--dev " + quote(own.dev_folder)
                                                     : "--config " + quote(own.config_file);
    return Error{Category::kFailedPrecondition, "BAD_CONFIG",
                 cat(daemon, " runs with ", flag, "; give that, or another daemon's --endpoint")};
  }
  running = setup;
  if (setup.uid == 0 || setup.uid == geteuid()) return read_settings(own);

  // Another user's process could claim any config, and would be given that daemon's TLS key.
  // The names must be equal: a link to the right socket can stand beside another control socket.
  if (!flags_.config_file.empty() && socket_ == config.server.socket) return {};
  return Error{Category::kPermissionDenied, "NOT_OWNER",
               cat(daemon, " is another user's (uid ", setup.uid, "); run this as that user, or ",
                   "give a --config of root's that names this socket")};
}

Result<> LocalDaemon::read_settings(const config::Flags& flags) {
  flags_ = flags;
  config = config::defaults(flags.dev_folder);
  grants.clear();
  fault.reset();
  PUDICA_TRY(check_only_root_controls(drop_in_folder(flags)));
  if (!flags.config_file.empty()) read_one(flags.config_file, config::read_config_file);
  const Result<std::vector<std::string>> drop_ins = find_drop_ins(flags);
  if (drop_ins.ok()) {
    for (const std::string& path : *drop_ins) read_one(path, config::read_drop_in);
  } else if (!fault) {
    fault = drop_ins.error();
  }
  return {};
}

void LocalDaemon::read_one(const std::string& path,
                           Result<> (*read)(const std::string&, config::Config&)) {
  Result<> done = check_only_root_controls(path);
  if (done.ok()) done = read(path, config);
  if (!done.ok() && !fault) fault = done.error();
  const std::vector<policy::Grant>& all = config.rules.grants;
  while (grants.size() < all.size()) grants.emplace_back(path, all[grants.size()]);
}

std::string LocalDaemon::path(std::string_view name) const { return drop_in_folder(flags_) / name; }

Result<> LocalDaemon::make_drop_in_folder() const {
  // It will hold the passphrase, and pudicad would make it private.
  if (flags_.config_file.empty()) PUDICA_TRY(make_folder(flags_.dev_folder));
  return make_folder(drop_in_folder(flags_), 0755);
}

Result<> LocalDaemon::reload() {
  if (running) running = PUDICA_TRY(control_of(socket_).reload());
  return {};
}

Result<> LocalDaemon::put_in_force(Undo& undo) {
  const Result<> reloaded = reload();
  if (reloaded.ok()) {
    undo.cancel();
    return {};
  }
  undo.run();
  (void)reload();  // Otherwise it would go on warning of a failed reload.
  Error error = reloaded.error();
  error.message = "the daemon did not take the change, so it is undone: " + error.message;
  return error;
}

std::string LocalDaemon::outcome() const {
  if (running) return "The daemon has reloaded, so this is in force.\n";
  return cat("This is not in force yet, since no daemon answers at ", socket_,
             ". It will be when the daemon starts or reloads.\n");
}

}  // namespace tls

void add_reload_command(Command top) {
  top.command("reload",
              "Have the daemon on this host read its grants, quotas, approvals and [tls] again")
      .action([](const Globals& globals) -> Result<> {
        const std::string socket = PUDICA_TRY(local_socket(globals));
        const auto setup = PUDICA_TRY(explain_old_daemon(control_of(socket).reload()));
        if (globals.json) return print_json({{"endpoints", setup.endpoints}});
        return print(cat("Reloaded; serving ", join(setup.endpoints, ", "), "\n"));
      });
}

}  // namespace pudica::cli
