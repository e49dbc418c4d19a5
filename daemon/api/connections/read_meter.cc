#include "api/connections/read_meter.h"

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

namespace pudica::api {
namespace {

using std::chrono::microseconds;

// A turn is looked at after every so many bytes, so small requests cost no system call.
constexpr size_t kBytesBetweenLooks = size_t{32} << 10;
constexpr std::chrono::milliseconds kLongestTurn(250);
constexpr microseconds kTimeForStream(100);
constexpr size_t kMostGrowthInTurn = size_t{24} << 20;
constexpr std::chrono::milliseconds kPause(50);

std::atomic<ConnectionTable*> metered_table;
std::atomic<uint32_t> metered_streams;

// One thread's reads from one socket, with nothing in between.
struct Turn {
  bool is_overlong(size_t more) {
    const size_t looks = bytes / kBytesBetweenLooks;
    bytes += more;
    if (bytes / kBytesBetweenLooks == looks) return false;

    // By this thread's own time and page faults, so that nobody answers for what others do.
    rusage used{};
    getrusage(RUSAGE_THREAD, &used);
    const microseconds worked = std::chrono::seconds(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                                microseconds(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
    const size_t touched = used.ru_minflt * getpagesize();
    if (looks == 0) {
      most_worked = worked + kLongestTurn + metered_streams.load() * kTimeForStream;
      most_touched = touched + kMostGrowthInTurn + metered_streams * Connection::kCallBytes;
    }
    // A request's bytes are copied for TLS, and again when it is whole.
    return worked > most_worked || touched > most_touched + 3 * bytes;
  }

  int descriptor = -1;
  size_t bytes = 0;
  microseconds most_worked{};
  size_t most_touched = 0;
  Clock::time_point last_read;
};

thread_local Turn turn;
// gRPC also reads on threads that never say when a turn begins. There a pause ends it.
thread_local bool announces_turns = false;

bool may_go_on(ConnectionTable& table, int descriptor, size_t bytes) {
  const Clock::time_point now = announces_turns ? Clock::time_point() : Clock::now();
  if (turn.descriptor != descriptor || now - turn.last_read > kPause) turn = {descriptor};
  turn.last_read = now;
  if (turn.is_overlong(bytes)) table.bar(descriptor);
  return table.note_read(descriptor, bytes);
}

bool has_drained_socket(ssize_t size, const msghdr& message) {
  for (size_t i = 0; i < message.msg_iovlen && size >= 0; ++i) size -= message.msg_iov[i].iov_len;
  return size < 0;
}

}  // namespace

ReadMeter::ReadMeter(ConnectionTable& table, uint32_t streams) {
  metered_streams = streams;
  metered_table = &table;
}

ReadMeter::~ReadMeter() { metered_table = nullptr; }

void ReadMeter::begin_turn() {
  announces_turns = true;
  turn = {};
}

}  // namespace pudica::api

extern "C" ssize_t recvmsg(int fd, msghdr* message, int flags) {
  using namespace pudica::api;
  static const auto next = reinterpret_cast<decltype(&recvmsg)>(dlsym(RTLD_NEXT, "recvmsg"));
  const ssize_t size = next(fd, message, flags);
  if (!announces_turns && has_drained_socket(size, *message)) turn = {};
  ConnectionTable* const table = metered_table;
  if (size < 0 && errno == ECONNRESET && table != nullptr) {
    table->note_read(fd, 0);  // The peer closed with something unread.
    errno = ECONNRESET;
  }
  // The error queue holds only time stamps, and a read into no buffer is no end of file.
  if (size < 0 || table == nullptr || (flags & MSG_ERRQUEUE) != 0 || message->msg_iovlen == 0) {
    return size;
  }
  if (may_go_on(*table, fd, size)) return size;
  errno = ECONNRESET;
  return -1;
}
