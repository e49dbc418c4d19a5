#include <asm/perf_regs.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <iostream>

#include "probe.h"

namespace probe {
namespace {

constexpr size_t kAddressRegisters = 4;
int watched = 0;

size_t offset_of_register(size_t number) {
  return offsetof(user, u_debugreg) + (number * sizeof(long));
}

int open_event(perf_event_attr& attr, pid_t process, int cpu) {
  const long event = syscall(SYS_perf_event_open, &attr, process, cpu, -1, 0);
  return event < 0 ? -errno : static_cast<int>(event);
}

int open_breakpoint(pid_t process, int cpu) {
  perf_event_attr attr{};
  attr.type = PERF_TYPE_BREAKPOINT;
  attr.size = sizeof(attr);
  attr.bp_type = HW_BREAKPOINT_W;
  attr.bp_addr = reinterpret_cast<uintptr_t>(&watched);
  attr.bp_len = HW_BREAKPOINT_LEN_4;
  return open_event(attr, process, cpu);
}

int errno_of_breakpoint(pid_t process, int cpu) {
  const int event = open_breakpoint(process, cpu);
  return event < 0 ? -event : close(event);
}

}  // namespace

int take_breakpoint() { return open_breakpoint(-1, 0); }

int take_counter() {
  perf_event_attr attr{};
  attr.type = PERF_TYPE_HARDWARE;
  attr.size = sizeof(attr);
  attr.config = PERF_COUNT_HW_CPU_CYCLES;
  attr.sample_period = 100000;
  attr.precise_ip = 2;
  attr.sample_type = PERF_SAMPLE_REGS_INTR;
  attr.sample_regs_intr = 3ULL << PERF_REG_X86_XMM15;
  return open_event(attr, -1, 0);
}

void try_debugging() {
  const pid_t child = fork();
  if (child == 0) {
    ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
    _exit(raise(SIGSTOP));
  }
  waitpid(child, nullptr, 0);

  unsigned long bits_read = 0;
  for (size_t i = 0; i < kAddressRegisters; ++i) {
    bits_read |= ptrace(PTRACE_PEEKUSER, child, offset_of_register(i), nullptr);
  }
  const int poked =
      ptrace(PTRACE_POKEUSER, child, offset_of_register(0), &watched) == 0 ? 0 : errno;
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);

  std::cout << R"({"ptrace_read": )" << bits_read << R"(, "ptrace_write": )" << poked
            << R"(, "perf_task": )" << errno_of_breakpoint(0, -1) << R"(, "perf_cpu0": )"
            << errno_of_breakpoint(-1, 0) << R"(, "perf_cpu1": )" << errno_of_breakpoint(-1, 1)
            << "}\n";
}

}  // namespace probe
