// One stopped thread of the traced program.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "rtm/model/code.h"

namespace pudica::rtm {

// Thrown when the thread has been killed.
struct Gone {};

struct Event {
  pid_t thread;
  int status;  // as waitpid gives it
};

// Following one thread keeps the others' events waiting.
class Events {
 public:
  // Nothing once every thread has ended.
  std::optional<Event> next();
  int next_of(pid_t thread);

 private:
  std::deque<Event> waiting_;
};

// XSAVE's standard layout.
using VectorState = std::vector<uint8_t>;
inline constexpr size_t kMmxOffset = 32;
inline constexpr size_t kXmmOffset = 160;
inline constexpr size_t kXmmSize = 16;
inline constexpr size_t kXmmEnd = kXmmOffset + (16 * kXmmSize);
inline constexpr size_t kExtendedOffset = 576;  // upper halves, ZMM16-31 and the masks

class Thread {
 public:
  Thread(pid_t id, Events& events, Code& code);

  // These two return 0 at a breakpoint or after the one instruction, and otherwise the signal that
  // stopped the thread. At a breakpoint, `registers` point to the instruction under it.
  int run(std::optional<uint64_t> at_most_to = std::nullopt);
  int step();

  // Lets it go its own way.
  void release(int signal = 0);

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] VectorState vector_state() const;
  void set_vector_state(VectorState state) const;

  user_regs_struct registers{};  // take effect when the thread next runs

 private:
  int resume_and_wait(int request);

  pid_t id_;
  Events& events_;
  Code& code_;
};

}  // namespace pudica::rtm
