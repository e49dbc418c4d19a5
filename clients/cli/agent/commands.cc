#include "cli/agent/commands.h"

#include <sys/signalfd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "cli/agent/daemon_keyring.h"
#include "cli/agent/server.h"
#include "cli/core/output.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

struct AgentArguments {
  std::string socket;
  std::vector<std::string> ids;
  std::vector<std::string> labels;
  std::vector<std::string> certificates;
};

// Call it before there are other threads.
Result<Fd> watch_for_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    struct sigaction now {};
    // What is ignored, as under nohup, stays so.
    if (sigaction(signal, nullptr, &now) == 0 && now.sa_handler != SIG_IGN) {
      sigaddset(&signals, signal);
    }
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // The log's reader may go first.
  Fd watch(signalfd(-1, &signals, SFD_CLOEXEC));
  if (!watch.valid()) return system_error("cannot watch for signals", errno);
  return watch;
}

Result<> run_agent(const Globals& globals, const AgentArguments& arguments) {
  if (arguments.socket.empty()) return usage_error("--socket takes a path");
  std::vector<v1::KeyRef> chosen;
  for (const std::string& id : arguments.ids) chosen.emplace_back().set_id(id);
  for (const std::string& label : arguments.labels) chosen.emplace_back().set_label(label);
  const char* home = std::getenv("HOME");
  const bool looks_at_home = arguments.certificates.empty() && home != nullptr;

  set_log_sink([](int /*priority*/, std::string_view message) { notice(message); });
  const Fd stop = PUDICA_TRY(watch_for_signals());
  agent::DaemonKeyring keyring(globals, std::move(chosen), arguments.certificates,
                               looks_at_home ? cat(home, "/.ssh") : "");
  PUDICA_TRY(keyring.check());
  return agent::serve(arguments.socket, keyring, stop);
}

}  // namespace

void add_ssh_agent_command(Command top) {
  const auto arguments = std::make_shared<AgentArguments>();
  Command command = top.command("ssh-agent", "Offer keys to ssh, git and ssh-keygen");
  command.details(
      "It stays in the foreground, and serves only its own user. Set SSH_AUTH_SOCK to PATH.\n"
      "Without --key or --label, it offers every enabled key that you may list.");
  command.option("--socket", arguments->socket, "Listen here").placeholder("PATH").required();
  command.option("--key", arguments->ids, "Offer this key; may be repeated").placeholder("ID");
  command.option("--label", arguments->labels, "Offer whichever key has this label; likewise");
  command
      .option("--certificate", arguments->certificates,
              "An SSH certificate, or a folder of *-cert.pub; likewise (default: ~/.ssh)")
      .placeholder("PATH");
  command.action([arguments](const Globals& globals) { return run_agent(globals, *arguments); });
}

}  // namespace pudica::cli
