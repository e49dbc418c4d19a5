// rtm_model: runs a program that holds the engine, or runs pods, as if the CPU had RTM.
//
// The program takes over this process, so its caller can signal it and wait for it as usual. The
// tracer is a process apart, which ends when the program does and kills it if it fails itself.

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <system_error>

#include "rtm/model/model.h"

namespace pudica::rtm {
namespace {

constexpr std::string_view kUsage =
    "usage: rtm_model --log FILE --aborts FILE [--seed N] [--needles FILE] [--trace 1] -- "
    "PROGRAM...\n"
    "  --log      gets a line for each commit, abort, fault, trace and residue\n"
    "  --aborts   holds \"PERCENT any|conflict|capacity|explicit|other\", and may change\n"
    "  --needles  look for residue at each commit and after each step\n"
    "  --trace    follow one step of each kind, instruction by instruction\n";

void check(bool succeeded, const char* what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

void trace(pid_t program, const Options& options) {
  Events events;
  std::optional<Model> model;
  while (const std::optional<Event> event = events.next()) {
    if (!WIFSTOPPED(event->status)) continue;
    const int signal = WSTOPSIG(event->status);
    const int reason = event->status >> 16;
    if (reason == PTRACE_EVENT_EXEC) model.emplace(program, events, options);

    if (reason == PTRACE_EVENT_STOP && signal != SIGTRAP) {
      ptrace(PTRACE_LISTEN, event->thread, 0, 0);
    } else if (reason != 0 || signal != SIGTRAP || !model) {
      ptrace(PTRACE_CONT, event->thread, 0, reason == 0 ? signal : 0);
    } else {
      try {
        model->on_trap(event->thread);
      } catch (const Gone&) {
        return;
      }
    }
  }
}

// Returns only in the program-to-be, once it is traced.
void start_tracer(const Options& options) {
  const pid_t program = getpid();
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "socketpair");
  const pid_t middle = fork();
  check(middle >= 0, "fork");
  pid_t tracer = 0;
  char ready = 0;

  if (middle == 0) {
    // An orphan, so that the program has no child that it does not know of.
    if (fork() != 0) _exit(0);
    close(ends[0]);
    tracer = getpid();
    check(write(ends[1], &tracer, sizeof tracer) > 0 && read(ends[1], &ready, 1) == 1, "handshake");
    const int flags = PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    check(ptrace(PTRACE_SEIZE, program, 0, flags) == 0, "ptrace");
    check(write(ends[1], &ready, 1) == 1, "handshake");
    trace(program, options);
    _exit(0);
  }
  close(ends[1]);
  waitpid(middle, nullptr, 0);
  check(read(ends[0], &tracer, sizeof tracer) > 0, "handshake");
  prctl(PR_SET_PTRACER, tracer);  // It fails harmlessly where there is no Yama.
  check(write(ends[0], &ready, 1) == 1 && read(ends[0], &ready, 1) == 1, "handshake");
}

// Returns the program's arguments, or nothing if the usage is wrong.
char** parse(char** argument, Options& options) {
  for (; argument[0] != nullptr && argument[1] != nullptr; argument += 2) {
    const std::string_view name = argument[0];
    if (name == "--") return options.log.empty() || options.aborts.empty() ? nullptr : argument + 1;
    if (name == "--log") {
      options.log = argument[1];
    } else if (name == "--aborts") {
      options.aborts = argument[1];
    } else if (name == "--needles") {
      options.needles = argument[1];
    } else if (name == "--seed") {
      options.seed = std::stoull(argument[1]);
    } else if (name == "--trace") {
      options.trace = std::stoi(argument[1]) != 0;
    } else {
      break;
    }
  }
  return nullptr;
}

}  // namespace
}  // namespace pudica::rtm

int main(int /*argc*/, char** argv) try {
  namespace rtm = pudica::rtm;
  rtm::Options options;
  char** program = rtm::parse(argv + 1, options);
  if (program == nullptr) {
    std::cerr << rtm::kUsage;
    return 2;
  }
  rtm::start_tracer(options);
  execv(program[0], program);
  rtm::check(false, program[0]);
} catch (const std::exception& error) {
  std::cerr << "rtm_model: " << error.what() << '\n';
  return 1;
}
