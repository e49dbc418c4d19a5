// The daemon on this host whose settings a command changes. It need not be running.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/core/command.h"
#include "cli/tls/settings_file.h"
#include "config/config.h"
#include "unseal/control_client.h"

namespace pudica::cli::tls {

class LocalDaemon {
 public:
  // --config and --dev, as pudicad has them.
  static void add_options(Command& command, config::Flags& flags);

  // Without either flag the daemon must be running, and is asked for its own. It fails if the
  // settings do not load, a daemon with other settings answers, or this is root and they are not.
  static Result<LocalDaemon> find(const Globals& globals, const config::Flags& flags);
  // For taking access away. It passes over files that do not load, and sets `fault`.
  static Result<LocalDaemon> find_despite_faults(const Globals& globals,
                                                 const config::Flags& flags);

  // Of a file in the drop-in folder.
  [[nodiscard]] std::string path(std::string_view name) const;
  Result<> make_drop_in_folder() const;

  // Has a running daemon read its settings again.
  Result<> reload();
  // If the daemon refuses the changes, it undoes them, lest they stop its next start.
  Result<> put_in_force(Undo& undo);
  // For the end of a command's report.
  [[nodiscard]] std::string outcome() const;

  Globals globals;  // They reach this daemon.
  config::Config config;
  std::vector<std::pair<std::string, policy::Grant>> grants;  // each after its file
  std::optional<Error> fault;                                 // the first in the settings
  std::optional<unseal::DaemonSetup> running;

 private:
  Result<> read_settings(const config::Flags& flags);
  void read_one(const std::string& path, Result<> (*read)(const std::string&, config::Config&));
  Result<> meet(const unseal::DaemonSetup& setup);

  config::Flags flags_;
  std::string socket_;
};

}  // namespace pudica::cli::tls
