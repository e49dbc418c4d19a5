// The settings for each C_Initialize of a process.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "common/client_config.h"

namespace pudica::pkcs11 {

class Settings {
 public:
  // Reads them anew, unless this is a forked child that has lost some of what its parent's came
  // from, and was given nothing new. A server's workers clear their environment and give up root.
  Result<client::Config> load();

  void note_fork() { forked_ = true; }

 private:
  std::optional<client::Config> config_;
  std::set<std::string> variables_;  // As NAME=value, when `config_` was read.
  bool forked_ = false;
};

}  // namespace pudica::pkcs11
