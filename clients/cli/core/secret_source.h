// Where a command gets a passphrase or a recovery key. Never from an argument or the environment.
#pragma once

#include <optional>
#include <string>

#include "cli/core/command.h"
#include "shared/secrets/secret.h"

namespace pudica::cli {

// The next line of a file, of a descriptor or of piped standard input; or else it asks.
class SecretSource {
 public:
  // Adds --<name>-file and --<name>-fd.
  void add_options(Command& command, const std::string& name = "passphrase");

  Result<Secret> read_existing() const;
  // It asks twice.
  Result<Secret> read_new() const;

  [[nodiscard]] bool is_given() const { return !file_.empty() || fd_; }

 private:
  Result<Secret> read(std::string_view prompt) const;
  [[nodiscard]] bool asks() const;

  std::string name_;
  std::string file_;
  std::optional<uint32_t> fd_;
};

}  // namespace pudica::cli
