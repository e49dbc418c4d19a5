#include "api/connections.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <cerrno>

#include "shared/base/text.h"

namespace pudica::api {
namespace {

// A call is given its uid as soon as it arrives, which takes microseconds.
constexpr std::chrono::minutes kQuarantine(10);

uint64_t cookie_of(int descriptor) {
  uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  return getsockopt(descriptor, SOL_SOCKET, SO_COOKIE, &cookie, &size) == 0 ? cookie : 0;
}

}  // namespace

Result<Fd> Connections::admit(Fd socket, const Peer& peer) {
  const std::lock_guard lock(mutex_);
  while (!is_free_for(socket.get(), peer)) {
    socket = Fd(fcntl(socket.get(), F_DUPFD_CLOEXEC, socket.get() + 1));
    if (!socket.valid()) return system_error("cannot take another connection", errno);
  }
  if (!has_room(peer) && Clock::now() >= next_sweep_) sweep();
  if (!has_room(peer)) {
    return Error{Category::kResourceExhausted, "OVERLOADED",
                 cat("refused a connection from ", peer.name,
                     ": it is past `connections` or `connections_per_peer` in [limits]")};
  }
  entries_[socket.get()] = {peer, cookie_of(socket.get())};
  ++open_by_peer_[peer.name];
  ++(peer.uid ? open_local_ : open_remote_);
  return socket;
}

bool Connections::has_room(const Peer& peer) const {
  const auto own = open_by_peer_.find(peer.name);
  return (peer.uid ? open_local_ : open_remote_) < limit_ &&
         (own == open_by_peer_.end() || own->second < limit_per_peer_);
}

// The kernel has just given out this number, so whatever had it before is closed.
bool Connections::is_free_for(int descriptor, const Peer& peer) {
  const auto found = entries_.find(descriptor);
  if (found == entries_.end()) return true;
  Entry& last = found->second;
  note_closed(last);
  return !last.peer.uid || last.peer.uid == peer.uid || Clock::now() - *last.closed > kQuarantine;
}

void Connections::note_closed(Entry& entry) {
  if (entry.closed) return;
  entry.closed = Clock::now();
  --(entry.peer.uid ? open_local_ : open_remote_);
  if (--open_by_peer_[entry.peer.name] == 0) open_by_peer_.erase(entry.peer.name);
}

// A flood of connections can spend only a tenth of a thread's time here.
void Connections::sweep() {
  const Clock::time_point start = Clock::now();
  for (auto& [descriptor, entry] : entries_) {
    if (!entry.closed && cookie_of(descriptor) != entry.cookie) note_closed(entry);
  }
  next_sweep_ = start + 10 * (Clock::now() - start);
}

std::optional<uint32_t> Connections::uid_of(int descriptor) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(descriptor);
  return found == entries_.end() ? std::nullopt : found->second.peer.uid;
}

size_t Connections::count() {
  const std::lock_guard lock(mutex_);
  if (Clock::now() >= next_sweep_) sweep();
  return open_local_ + open_remote_;
}

}  // namespace pudica::api
