#include "cli/store/secret_source.h"

#include <termios.h>
#include <unistd.h>

#include "cli/core/output.h"
#include "cli/store/share_files.h"
#include "cli/store/share_socket.h"
#include "shared/base/text.h"
#include "shared/secrets/input.h"

namespace pudica::cli {
namespace {

Error shares_alone(Category category) {
  return {category, "SHARES_NEEDED",
          "only shares open this store or backup; give --share-file or --collect, or type them on "
          "a terminal"};
}

}  // namespace

void SecretSource::add_options(Command& command) {
  const std::vector<Option> for_passphrase =
      lines_.add_options(command, "passphrase", "passphrase or recovery key");
  Option files = command.option("--share-file", share_files_, "Read shares from these files")
                     .several()
                     .placeholder("FILE");
  Option socket = command
                      .option("--collect", socket_,
                              "Wait on this new socket for holders to run `pudica share give`")
                      .placeholder("SOCKET");
  for (const Option other : for_passphrase) {
    files.excludes(other);
    socket.excludes(other);
  }
  command
      .number("--share-timeout", timeout_seconds_, {1, 86400},
              "How long holders have to type or give their shares")
      .placeholder("SECONDS");
}

unseal::AskSecret SecretSource::ask() const {
  return [this](std::string_view header) { return read(header); };
}

Clock::time_point SecretSource::deadline() const {
  return Clock::now() + std::chrono::seconds(timeout_seconds_);
}

Result<unseal::SlotSecret> SecretSource::read(std::string_view header) const {
  unseal::Quorum quorum(header);
  if (names_shares()) {
    PUDICA_TRY(take_named_shares(quorum));
    return quorum.combine();
  }
  const bool only_shares = quorum.has_only_split_slots();
  std::string_view prompt = "Passphrase or recovery key: ";
  if (quorum.has_split_slot()) prompt = "Passphrase, recovery key or first share: ";
  Result<Secret> first = lines_.read(only_shares ? "First share: " : prompt);
  if (only_shares && !first.ok() && first.error().reason == "SECRET_NEEDED") {
    return shares_alone(Category::kInvalidArgument);
  }
  Secret line = PUDICA_TRY(std::move(first));
  // Where there is no split slot, a passphrase may look as it likes.
  const bool is_share = quorum.has_split_slot() ? unseal::looks_like_share(line.view())
                                                : unseal::parse_share(line.view()).ok();
  if (!is_share && !only_shares) return unseal::SlotSecret{std::move(line)};
  if (!is_share && !lines_.asks()) return shares_alone(Category::kUnauthenticated);
  PUDICA_TRY(lines_.asks() ? take_typed_shares(quorum, std::move(line))
                           : take_piped_shares(quorum, std::move(line)));
  return quorum.combine();
}

Result<> SecretSource::take_named_shares(unseal::Quorum& quorum) const {
  for (const std::string& path : share_files_) {
    PUDICA_TRY(for_each_share_in(path, [&](std::string_view line) { return quorum.add(line); }));
  }
  if (socket_.empty() || quorum.is_complete()) return {};
  if (!quorum.has_split_slot()) {
    return Error{Category::kFailedPrecondition, "BAD_SLOT",
                 "this store or backup has no split slot; give a passphrase or a recovery key"};
  }
  return collect_shares(socket_, quorum, deadline());
}

// One holder's mistake does not send the others back to the keyboard.
Result<> SecretSource::take_typed_shares(unseal::Quorum& quorum, Secret line) const {
  const Clock::time_point end = deadline();
  while (!line.empty()) {
    const Result<> added = quorum.add(line.view());
    if (quorum.is_complete()) break;
    notice(added.ok() ? quorum.progress() : added.error().message);
    Result<Secret> next = prompt_for_password("Next share, or nothing to give up: ", "", end);
    if (Clock::now() >= end) return time_ran_out(quorum);
    line = PUDICA_TRY(std::move(next));
  }
  tcflush(STDIN_FILENO, TCIFLUSH);  // A share too many would go to the shell, and its history.
  return {};
}

// It reads no further than it must, since a new passphrase may follow.
Result<> SecretSource::take_piped_shares(unseal::Quorum& quorum, Secret line) const {
  while (!line.empty()) {
    PUDICA_TRY(quorum.add(line.view()));
    if (quorum.is_complete()) break;
    line = PUDICA_TRY(lines_.next_line());
  }
  return {};
}

}  // namespace pudica::cli
