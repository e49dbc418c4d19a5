// Sees gRPC read from its sockets.
//
// gRPC 1.51 buffers a message of any length before it checks the size, tells nobody how much it
// holds, and reads one socket for as long as that has bytes. So the daemon defines recvmsg, which
// the library then calls in place of libc's. That costs no copy and no thread.
#pragma once

#include <cstdint>

#include "api/connections/table.h"

namespace pudica::api {

// While it lasts, the table is told of every read. Make it before gRPC's server, and only one.
class ReadMeter {
 public:
  // `streams` is how many calls an ordinary client may start in one go.
  ReadMeter(ConnectionTable& table, uint32_t streams);
  ReadMeter(const ReadMeter&) = delete;
  ReadMeter& operator=(const ReadMeter&) = delete;
  ~ReadMeter();

  // Says that this thread has come back from gRPC. A connection that keeps it there for long, or
  // fills memory meanwhile, is barred.
  static void begin_turn();
};

}  // namespace pudica::api
