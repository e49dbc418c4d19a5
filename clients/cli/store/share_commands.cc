// pudica share give, pudica share check: a holder's commands. Neither needs the daemon.
#include <pwd.h>
#include <unistd.h>

#include <limits>

#include "cli/core/output.h"
#include "cli/store/commands.h"
#include "cli/store/control.h"
#include "cli/store/share_files.h"
#include "cli/store/share_socket.h"
#include "shared/base/text.h"
#include "shared/secrets/input.h"

namespace pudica::cli {
namespace {

using unseal::Share;

struct ShareArguments {
  std::string file;
  std::string socket;
  std::string to;
};

Result<Share> type_share() {
  while (true) {
    const Secret line = PUDICA_TRY(prompt_for_password("Your share, or nothing to give up: ",
                                                       "give the share with --share-file"));
    if (line.empty()) return Error{Category::kCancelled, "CANCELLED", "no share was typed"};
    Result<Share> share = unseal::parse_share(line.view());
    if (share.ok()) return share;
    notice(share.error().message);
  }
}

Result<Share> read_own_share(const std::string& file) {
  if (file.empty() && isatty(STDIN_FILENO) == 1) return type_share();
  std::optional<Share> share;
  PUDICA_TRY(for_each_share_in(file.empty() ? "-" : file, [&](std::string_view line) -> Result<> {
    Share parsed = PUDICA_TRY(unseal::parse_share(line));
    if (share) return usage_error("this command takes one share at a time");
    share = std::move(parsed);
    return {};
  }));
  return *std::move(share);
}

Json describe_for_holder(const Share& share) {
  return {
      {"store", printable(share.store)}, {"slot", printable(share.slot)}, {"number", share.number}};
}

Result<uid_t> trusted_user(const std::string& user) {
  if (user.empty()) return geteuid();
  if (const passwd* entry = getpwnam(user.c_str())) return entry->pw_uid;
  const std::optional<uint64_t> number = parse_number(user);
  if (number && *number <= std::numeric_limits<uid_t>::max()) return static_cast<uid_t>(*number);
  return usage_error(cat("there is no user ", quote(user)));
}

Result<> give_share(const Globals& globals, const ShareArguments& arguments) {
  const Collector collector =
      PUDICA_TRY(Collector::reach(arguments.socket, PUDICA_TRY(trusted_user(arguments.to))));
  notice(cat("uid ", collector.uid(), " asks for shares of store ", collector.store(),
             ", to run: ", collector.purpose()));
  const Share share = PUDICA_TRY(read_own_share(arguments.file));
  const std::string progress = PUDICA_TRY(collector.give(share));
  return report(globals, describe_for_holder(share),
                cat("Gave share ", share.number, ": ", progress, "."));
}

Result<> check_share(const Globals& globals, const ShareArguments& arguments) {
  const Share share = PUDICA_TRY(read_own_share(arguments.file));
  return report(globals, describe_for_holder(share),
                cat("That is ", unseal::describe_share(share), " of store ", printable(share.store),
                    ", without a mistake."));
}

}  // namespace

void add_share_commands(Command top) {
  const auto arguments = std::make_shared<ShareArguments>();
  Command share = top.command("share", "Give or check your share of a split slot");
  Command give = share.command("give", "Give it to a command that waits with --collect");
  give.option("SOCKET", arguments->socket, "Where that command waits").required();
  give.option("--to", arguments->to, "Who runs that command, if neither root nor you")
      .placeholder("USER");
  give.secret_action([=](const Globals& globals) { return give_share(globals, *arguments); });

  Command check = share.command("check", "Check a copy of it for mistakes");
  check.secret_action([=](const Globals& globals) { return check_share(globals, *arguments); });

  for (Command command : {give, check}) {
    command.option("--share-file", arguments->file, "Read it from this file").placeholder("FILE");
    command.details("Without --share-file it asks on the terminal, or reads standard input.");
  }
}

}  // namespace pudica::cli
