// Where a command gets lines that are secret. Never from an argument or the environment.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/core/command.h"
#include "shared/base/file.h"
#include "shared/secrets/secret.h"

namespace pudica::cli {

// The next line of a file, of a descriptor or of piped standard input; or else it asks. For the
// secret that opens a slot, commands use SecretSource.
class PassphraseSource {
 public:
  // Adds --<name>-file and --<name>-fd, for reading `what`.
  std::vector<Option> add_options(Command& command, const std::string& name, std::string_view what);

  // Fails if the line is empty.
  Result<Secret> read(std::string_view prompt) const;
  // It asks twice.
  Result<Secret> read_new() const;
  // Never from the terminal; empty at the end.
  Result<Secret> next_line() const;

  [[nodiscard]] bool is_given() const { return !file_.empty() || fd_; }
  [[nodiscard]] bool asks() const;

 private:
  std::string name_;
  std::string file_;
  std::optional<uint32_t> fd_;
  mutable Fd opened_;
};

}  // namespace pudica::cli
