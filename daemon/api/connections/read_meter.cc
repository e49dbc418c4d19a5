#include "api/connections/read_meter.h"

#include <dlfcn.h>
#include <sys/socket.h>

#include <atomic>
#include <cerrno>
#include <ctime>

#include "api/connections/resident.h"

namespace pudica::api {
namespace {

using std::chrono::nanoseconds;

// A turn is looked at after every so many bytes, so small requests cost no system call.
constexpr size_t kBytesBetweenLooks = size_t{32} << 10;
constexpr std::chrono::milliseconds kLongestTurn(250);
constexpr std::chrono::microseconds kTimeForStream(100);
constexpr size_t kMostGrowthInTurn = size_t{24} << 20;

std::atomic<ConnectionTable*> metered_table;
std::atomic<uint32_t> metered_streams;

// One thread's reads from one socket, with nothing in between.
struct Turn {
  bool is_overlong(size_t more) {
    const size_t looks = bytes / kBytesBetweenLooks;
    bytes += more;
    if (bytes / kBytesBetweenLooks == looks) return false;

    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    const nanoseconds worked = std::chrono::seconds(now.tv_sec) + nanoseconds(now.tv_nsec);
    if (looks == 0) {
      latest = worked + kLongestTurn + metered_streams.load() * kTimeForStream;
      most_resident =
          resident_bytes() + kMostGrowthInTurn + metered_streams * Connection::kCallBytes;
    }
    // TLS keeps each byte twice for a moment.
    return worked > latest || resident_bytes() > most_resident + 2 * bytes;
  }

  int descriptor = -1;
  size_t bytes = 0;
  nanoseconds latest{};
  size_t most_resident = 0;
};

thread_local bool takes_turns = false;
thread_local Turn turn;

bool may_go_on(ConnectionTable& table, int descriptor, size_t bytes) {
  if (turn.descriptor != descriptor) turn = {descriptor};
  if (takes_turns && turn.is_overlong(bytes)) table.bar(descriptor);
  return table.note_read(descriptor, bytes);
}

}  // namespace

ReadMeter::ReadMeter(ConnectionTable& table, uint32_t streams) {
  metered_streams = streams;
  metered_table = &table;
}

ReadMeter::~ReadMeter() { metered_table = nullptr; }

void ReadMeter::begin_turn() {
  takes_turns = true;
  turn = {};
}

}  // namespace pudica::api

extern "C" ssize_t recvmsg(int descriptor, msghdr* message, int flags) {
  using namespace pudica::api;
  static const auto next = reinterpret_cast<decltype(&recvmsg)>(dlsym(RTLD_NEXT, "recvmsg"));
  const ssize_t size = next(descriptor, message, flags);
  ConnectionTable* const table = metered_table;
  // The error queue holds only time stamps, and a read into no buffer is no end of file.
  if (size < 0 || table == nullptr || (flags & MSG_ERRQUEUE) != 0 || message->msg_iovlen == 0) {
    return size;
  }
  if (may_go_on(*table, descriptor, size)) return size;
  errno = ECONNRESET;
  return -1;
}
