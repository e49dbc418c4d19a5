// Counts open connections, and remembers whose they are.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "shared/base/deadline.h"
#include "shared/base/file.h"

namespace pudica::api {

// gRPC closes a connection without saying so, and names a local one only by its descriptor. So this
// finds closed ones by looking, and keeps a descriptor's number from passing to another uid while a
// call from its last connection could still be on its way. Safe to call from any thread.
class Connections {
 public:
  struct Peer {
    std::string name;  // "uid:1000", or an IP address
    std::optional<uint32_t> uid;
  };

  Connections(size_t limit, size_t limit_per_peer)
      : limit_(limit), limit_per_peer_(limit_per_peer) {}

  // The socket, perhaps under another number, unless it is past a limit.
  Result<Fd> admit(Fd socket, const Peer& peer);

  [[nodiscard]] std::optional<uint32_t> uid_of(int descriptor) const;
  size_t count();

 private:
  struct Entry {
    Peer peer;
    uint64_t cookie = 0;  // The kernel's name for the socket, which is never used again.
    std::optional<Clock::time_point> closed;
  };

  [[nodiscard]] bool has_room(const Peer& peer) const;
  bool is_free_for(int descriptor, const Peer& peer);
  void note_closed(Entry& entry);
  void sweep();

  const size_t limit_;
  const size_t limit_per_peer_;
  mutable std::mutex mutex_;
  std::map<int, Entry> entries_;
  std::map<std::string, size_t> open_by_peer_;
  size_t open_local_ = 0;
  size_t open_remote_ = 0;
  Clock::time_point next_sweep_;
};

}  // namespace pudica::api
