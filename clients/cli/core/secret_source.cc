#include "cli/core/secret_source.h"

#include <unistd.h>

#include "cli/core/output.h"
#include "shared/base/text.h"
#include "shared/secrets/input.h"

namespace pudica::cli {
namespace {

constexpr size_t kShortPassphrase = 12;

}  // namespace

void SecretSource::add_options(Command& command, const std::string& name) {
  name_ = name;
  const std::string what = name == "passphrase" ? "passphrase or recovery key" : "new passphrase";
  const Option file =
      command.option(cat("--", name, "-file"), file_, cat("Read the ", what, " from this file"))
          .placeholder("FILE");
  command.number(cat("--", name, "-fd"), fd_, {0, 1e6}, "Read it from this descriptor")
      .excludes(file);
}

bool SecretSource::asks() const { return !is_given() && isatty(STDIN_FILENO) == 1; }

Result<Secret> SecretSource::read(std::string_view prompt) const {
  const std::string advice = cat("give it with --", name_, "-file, or run this on a terminal");
  Result<Secret> secret = Secret();
  if (asks()) {
    secret = prompt_for_password(prompt, cat("a passphrase is needed; ", advice));
  } else if (fd_) {
    secret = read_password(static_cast<int>(*fd_), cat("descriptor ", *fd_));
  } else {
    secret = read_password_file(file_.empty() ? "-" : file_);
  }
  if (!secret.ok() || !secret->empty()) return secret;
  return Error{Category::kInvalidArgument, "SECRET_NEEDED",
               cat("the passphrase is empty; ", asks() || is_given() ? "give one" : advice)};
}

Result<Secret> SecretSource::read_existing() const { return read("Passphrase or recovery key: "); }

Result<Secret> SecretSource::read_new() const {
  Secret passphrase = PUDICA_TRY(read("New passphrase: "));
  if (asks() && PUDICA_TRY(read("The same again: ")).view() != passphrase.view()) {
    return Error{Category::kInvalidArgument, "SECRET_NEEDED",
                 "the two passphrases differ, so nothing was changed; try again"};
  }
  if (passphrase.size() < kShortPassphrase) {
    notice("warning: whoever gets the store or a backup can guess a passphrase that short");
  }
  return passphrase;
}

}  // namespace pudica::cli
