#include "pkcs11/entry/settings.h"

#include <unistd.h>

#include <algorithm>

namespace pudica::pkcs11 {
namespace {

std::set<std::string> variables_with_settings() {
  std::set<std::string> found;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("PUDICA_") || text.starts_with("HOME=") ||
        text.starts_with("XDG_CONFIG_HOME=")) {
      found.emplace(text);
    }
  }
  return found;
}

}  // namespace

Result<client::Config> Settings::load() {
  std::set<std::string> variables = variables_with_settings();
  if (config_ && forked_ && std::ranges::includes(variables_, variables)) {
    const bool lost_file = !config_->file.empty() && euidaccess(config_->file.c_str(), R_OK) != 0;
    if (lost_file || variables != variables_) return *config_;
  }
  config_ = PUDICA_TRY(client::load_config());
  variables_ = std::move(variables);
  return *config_;
}

}  // namespace pudica::pkcs11
