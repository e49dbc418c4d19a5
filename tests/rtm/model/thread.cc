#include "rtm/model/thread.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <system_error>

namespace pudica::rtm {
namespace {

constexpr size_t kLargestVectorState = 16384;

void command(int request, pid_t thread, uintptr_t address, const void* data) {
  if (ptrace(static_cast<__ptrace_request>(request), thread, address, data) == 0) return;
  if (errno == ESRCH) throw Gone{};
  throw std::system_error(errno, std::generic_category(), "ptrace");
}

std::optional<Event> wait_for_any() {
  Event event{};
  event.thread = waitpid(-1, &event.status, __WALL);
  return event.thread < 0 ? std::nullopt : std::optional(event);
}

}  // namespace

std::optional<Event> Events::next() {
  if (waiting_.empty()) return wait_for_any();
  const Event event = waiting_.front();
  waiting_.pop_front();
  return event;
}

int Events::next_of(pid_t thread) {
  while (const std::optional<Event> event = wait_for_any()) {
    if (event->thread != thread) {
      waiting_.push_back(*event);
    } else if (WIFSTOPPED(event->status)) {
      return event->status;
    } else {
      break;
    }
  }
  throw Gone{};
}

Thread::Thread(pid_t id, Events& events, Code& code) : id_(id), events_(events), code_(code) {
  command(PTRACE_GETREGS, id_, 0, &registers);
}

int Thread::resume_and_wait(int request) {
  command(PTRACE_SETREGS, id_, 0, &registers);
  command(request, id_, 0, nullptr);
  const int status = events_.next_of(id_);
  command(PTRACE_GETREGS, id_, 0, &registers);
  if (status >> 16 == PTRACE_EVENT_STOP) return SIGSTOP;
  return WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
}

int Thread::run(std::optional<uint64_t> at_most_to) {
  const bool planted = at_most_to && code_.plant(*at_most_to);
  const int signal = resume_and_wait(PTRACE_CONT);
  if (planted) code_.remove(*at_most_to);
  if (signal == 0) --registers.rip;
  return signal;
}

int Thread::step() { return resume_and_wait(PTRACE_SINGLESTEP); }

void Thread::release(int signal) {
  command(PTRACE_SETREGS, id_, 0, &registers);
  command(PTRACE_CONT, id_, 0, reinterpret_cast<void*>(static_cast<intptr_t>(signal)));
}

VectorState Thread::vector_state() const {
  VectorState state(kLargestVectorState);
  iovec buffer{state.data(), state.size()};
  command(PTRACE_GETREGSET, id_, NT_X86_XSTATE, &buffer);
  state.resize(buffer.iov_len);
  return state;
}

void Thread::set_vector_state(VectorState state) const {
  const iovec buffer{state.data(), state.size()};
  command(PTRACE_SETREGSET, id_, NT_X86_XSTATE, &buffer);
}

}  // namespace pudica::rtm
