#include "cli/store/passphrase_source.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/core/output.h"
#include "shared/base/text.h"
#include "shared/secrets/input.h"

namespace pudica::cli {
namespace {

constexpr size_t kShortPassphrase = 12;

}  // namespace

std::vector<Option> PassphraseSource::add_options(Command& command, const std::string& name,
                                                  std::string_view what) {
  name_ = name;
  const Option file =
      command.option(cat("--", name, "-file"), file_, cat("Read the ", what, " from this file"))
          .placeholder("FILE");
  return {file,
          command.number(cat("--", name, "-fd"), fd_, {0, 1e6}, "Read it from this descriptor")
              .excludes(file)};
}

bool PassphraseSource::asks() const { return !is_given() && isatty(STDIN_FILENO) == 1; }

Result<Secret> PassphraseSource::read(std::string_view prompt) const {
  const std::string advice = cat("give it with --", name_, "-file, or run this on a terminal");
  Result<Secret> secret =
      asks() ? prompt_for_password(prompt, cat("a passphrase is needed; ", advice)) : next_line();
  if (!secret.ok() || !secret->empty()) return secret;
  return Error{Category::kInvalidArgument, "SECRET_NEEDED",
               cat("the passphrase is empty; ", asks() || is_given() ? "give one" : advice)};
}

Result<Secret> PassphraseSource::next_line() const {
  if (fd_) return read_password(static_cast<int>(*fd_), cat("descriptor ", *fd_));
  if (file_.empty() || file_ == "-") return read_password_file("-");
  if (!opened_.valid()) opened_ = PUDICA_TRY(open_file(file_, O_RDONLY));
  return read_password(opened_.get(), quote(file_));
}

Result<Secret> PassphraseSource::read_new() const {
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
