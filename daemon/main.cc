// pudicad: the process around a Node.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "config/conflicts.h"
#include "config/load.h"
#include "node.h"
#include "shared/base/cpus.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "systemd.h"
#include "unseal/child.h"

namespace pudica {
namespace {

// A core dump or a tracer would see the key threads' registers.
Result<> protect_process() {
  const rlimit none{0, 0};
  if (prctl(PR_SET_DUMPABLE, 0) != 0 || setrlimit(RLIMIT_CORE, &none) != 0) {
    return system_error("cannot turn off core dumps and tracing", errno);
  }
  umask(022);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  return {};
}

// The signals that the main thread is to wait for. Threads that start later inherit the mask.
sigset_t take_signals() {
  for (const int ignored : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(ignored, SIG_IGN));
  sigset_t signals;
  sigemptyset(&signals);
  for (const int awaited : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, awaited);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void reload(Node& node) {
  const auto now = std::chrono::floor<std::chrono::microseconds>(Clock::now().time_since_epoch());
  systemd::notify(cat("RELOADING=1\nMONOTONIC_USEC=", now.count()));
  (void)node.reload();  // The outcome is in the log.
  systemd::notify("READY=1");
}

Result<> serve(const config::Flags& flags, const config::Config& config) {
  PUDICA_TRY(protect_process());
  const sigset_t signals = take_signals();
  avoid_cpus(config.helper.cpus);
  Node node(flags, config);
  PUDICA_TRY(node.start());

  std::string condition = node.condition();
  log_info(condition);
  log_info(cat("ready on ", join(node.endpoints(), ", ")));
  systemd::notify("READY=1\nSTATUS=" + condition);

  const auto watchdog = systemd::watchdog_period();
  const timespec tick{.tv_nsec = 500'000'000};
  for (int signal = 0; signal != SIGTERM && signal != SIGINT;
       signal = sigtimedwait(&signals, nullptr, &tick)) {
    if (signal == SIGHUP) reload(node);
    node.tend();
    if (watchdog && node.longest_stall() < *watchdog / 2) systemd::notify("WATCHDOG=1");
    if (std::string now = node.condition(); now != condition) {
      condition = std::move(now);
      log_info(condition);
      systemd::notify("STATUS=" + condition);
    }
  }
  log_info("stopping");
  systemd::notify("STOPPING=1");
  return {};
}

Result<> run(const config::Flags& flags) {
  const config::Config config = PUDICA_TRY(config::load(flags));
  PUDICA_TRY(config::check_conflicts(config));
  if (!flags.check_only) return serve(flags, config);
  policy::CallerResolver resolver;
  PUDICA_TRY(Reloader(flags, config, resolver).start());
  static_cast<void>(std::puts("the config is valid"));
  return {};
}

}  // namespace
}  // namespace pudica

int main(int argc, char** argv) {
  using namespace pudica;
  if (const std::optional<int> status = unseal::run_if_child(argc, argv)) return *status;
  systemd::use_journal();
  const Result<config::Flags> flags = config::parse_flags(argc, argv);
  if (!flags.ok()) {
    log_error(flags.error().message + " (see pudicad --help)");
    return 2;
  }
  if (!flags->text_to_print.empty()) {
    return std::fputs(flags->text_to_print.c_str(), stdout) < 0 ? 1 : 0;
  }
  const Result<> ran = run(*flags);
  if (!ran.ok()) log_error(ran.error().message);
  return ran.ok() ? 0 : 1;
}
