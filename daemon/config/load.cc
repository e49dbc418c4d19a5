#include "config/load.h"

#include <unistd.h>

#include <filesystem>

#include "config/drop_ins.h"
#include "config/file.h"
#include "shared/base/cpus.h"
#include "shared/base/text.h"

namespace pudica::config {

Config defaults(const std::string& dev_folder) {
  Config config;
  config.helper.cpus = allowed_cpus();
  config.rules.owner = geteuid();
  if (dev_folder.empty()) {
    config.server.socket = "/run/pudica/pudica.sock";
    config.store.path = "/var/lib/pudica/keys.db";
    config.audit.path = "/var/log/pudica";
    config.required.debug_registers = true;
    return config;
  }
  const std::filesystem::path folder(dev_folder);
  config.dev_folder = dev_folder;
  config.server.socket = folder / "pudica.sock";
  config.store.path = folder / "keys.db";
  config.audit.path = folder / "audit";
  return config;
}

Result<Config> load(const Flags& flags) {
  Config config = defaults(flags.dev_folder);
  if (!flags.config_file.empty()) PUDICA_TRY(read_config_file(flags.config_file, config));
  for (const std::string& path : PUDICA_TRY(find_drop_ins(flags))) {
    PUDICA_TRY(read_drop_in(path, config));
  }
  for (const auto& [name, value] : flags.options) PUDICA_TRY(set_option(config, name, value));
  if (!config.text_read.empty()) config.facts.sha256 = sha256(std::exchange(config.text_read, {}));
  if (config.rules.owner) config.facts.owner = cat("uid:", *config.rules.owner);
  // A development daemon must not take the host's one master key by accident.
  if (!config.dev_folder.empty() && config.backend == Backend::kAuto) {
    config.backend = Backend::kUser;
  }
  return config;
}

}  // namespace pudica::config
