#include "cli/tls/local_daemon.h"

#include <sys/stat.h>

#include <filesystem>

#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/tls/commands.h"
#include "config/drop_ins.h"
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
Result<std::string> socket_for(const Globals& globals, const config::Flags& flags) {
  if (!globals.endpoint.empty() || drop_in_folder(flags).empty()) {
    return local_socket(globals);
  }
  std::string socket = PUDICA_TRY(config::load(flags)).server.socket;
  if (socket != PUDICA_TRY(config::load({})).server.socket) return socket;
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

Result<LocalDaemon> LocalDaemon::find(const Globals& globals, config::Flags flags) {
  umask(022);  // The daemon's user must be able to read what root writes for it.
  LocalDaemon daemon;
  daemon.socket_ = PUDICA_TRY(socket_for(globals, flags));
  daemon.globals = globals;
  daemon.globals.endpoint = "unix:" + daemon.socket_;

  const auto setup = explain_old_daemon(control_of(daemon.socket_).describe_setup());
  if (setup.ok()) {
    const config::Flags own{.config_file = setup->config_file, .dev_folder = setup->dev_folder};
    if (!names_daemon(flags, own)) {
      const std::string flag = own.config_file.empty() ? "--dev " + quote(own.dev_folder)
                                                       : "--config " + quote(own.config_file);
      return Error{Category::kFailedPrecondition, "BAD_CONFIG",
                   cat("the daemon at ", quote(daemon.socket_), " runs with ", flag,
                       "; give that, or another daemon's --endpoint")};
    }
    flags = own;
    daemon.running = *setup;
  } else if (setup.error().reason != "UNREACHABLE" || drop_in_folder(flags).empty()) {
    return setup.error();
  }
  daemon.config = PUDICA_TRY(config::load(flags));
  daemon.flags_ = std::move(flags);
  return daemon;
}

std::string LocalDaemon::path(std::string_view name) const { return drop_in_folder(flags_) / name; }

Result<> LocalDaemon::make_drop_in_folder() const {
  // It will hold the passphrase, and pudicad would make it private.
  if (!flags_.dev_folder.empty()) PUDICA_TRY(make_folder(flags_.dev_folder));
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
  top.command("reload", "Have the daemon on this host read its grants, quotas and [tls] again")
      .action([](const Globals& globals) -> Result<> {
        const std::string socket = PUDICA_TRY(local_socket(globals));
        const auto setup = PUDICA_TRY(explain_old_daemon(control_of(socket).reload()));
        if (globals.json) return print_json({{"endpoints", setup.endpoints}});
        return print(cat("Reloaded; serving ", join(setup.endpoints, ", "), "\n"));
      });
}

}  // namespace pudica::cli
