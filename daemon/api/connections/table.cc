#include "api/connections/table.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/socket.h>

#include <cerrno>
#include <queue>
#include <vector>

#include "api/connections/resident.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica::api {
namespace {

constexpr size_t kMib = size_t{1} << 20;

// A call is given its uid as soon as it arrives, which takes microseconds.
constexpr std::chrono::minutes kQuarantine(10);
constexpr std::chrono::seconds kBarredFor(10);

constexpr size_t kAllowanceWithoutGrant = 16 * kMib;
// However short memory is, nothing is taken from a holder, or from all together, below these.
constexpr size_t kRoomOfHolder = kMib / 4;
constexpr size_t kRoomOfOwner = 32 * kMib;
constexpr size_t kRoomOfAll = 32 * kMib;
// Relief frees this much more than it must, and is not repeated at once unless as much is taken.
constexpr size_t kReliefMargin = 16 * kMib;
constexpr std::chrono::milliseconds kReliefPause(100);

uint64_t cookie_of(int descriptor) {
  uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  return getsockopt(descriptor, SOL_SOCKET, SO_COOKIE, &cookie, &size) == 0 ? cookie : 0;
}

size_t weight_of(const std::set<Connection*>& connections) {
  size_t weight = 0;
  for (const Connection* connection : connections) weight += connection->weight();
  return weight;
}

void leave(std::map<std::string, std::set<Connection*>>& groups, const std::string& name,
           Connection& connection) {
  const auto group = groups.find(name);
  group->second.erase(&connection);
  if (group->second.empty()) groups.erase(group);
}

// The name by which a connection's sender is barred.
const std::string& sender_of(const Peer& peer, const Holder& holder) {
  return holder.kind == Holder::Kind::kGranted ? holder.name : peer.name;
}

// "ipv6:%5Bfe80::1%25eth0%5D:4711" as "fe80::1:4711".
std::string address_in(std::string_view grpc_peer) {
  std::string_view host = grpc_peer.substr(grpc_peer.find(':') + 1);
  const std::string_view port = host.substr(std::min(host.rfind(':'), host.size()));
  host.remove_suffix(port.size());
  if (host.starts_with("%5B")) host.remove_prefix(3);
  return cat(host.substr(0, host.find('%')), port);
}

}  // namespace

ConnectionTable::ConnectionTable(const ServerOptions& options, OnBound on_bound)
    : options_(options), on_bound_(std::move(on_bound)) {}

Result<Fd> ConnectionTable::admit(Fd socket, const Peer& peer, const Holder& holder) {
  const std::lock_guard lock(mutex_);
  while (!is_free_for(socket.get(), peer)) {
    socket = Fd(fcntl(socket.get(), F_DUPFD_CLOEXEC, socket.get() + 1));
    if (!socket.valid()) return system_error("cannot take another connection", errno);
  }
  PUDICA_TRY(make_room(peer, holder));
  const auto connection = std::make_shared<Connection>(Connection{.peer = peer,
                                                                  .descriptor = socket.get(),
                                                                  .cookie = cookie_of(socket.get()),
                                                                  .holder = holder});
  by_descriptor_[socket.get()] = connection;
  if (!peer.uid) by_address_[peer.address] = connection;
  by_peer_[peer.name].insert(connection.get());
  by_holder_[holder.name].insert(connection.get());
  ++(peer.uid ? open_local_ : open_remote_);
  note_growth(*connection, connection->weight());
  return socket;
}

Result<> ConnectionTable::make_room(const Peer& peer, const Holder& holder) {
  const auto refuse = [&](std::string_view bound, std::string_view cause) {
    on_bound_(bound, holder.name);
    return Error{Category::kResourceExhausted, "OVERLOADED",
                 cat("refused a connection from ", peer.name, ": ", cause)};
  };
  const auto own = [&] { return by_peer_.contains(peer.name) ? by_peer_[peer.name].size() : 0; };
  const auto is_full = [&] {
    return holder.kind != Holder::Kind::kOwner &&
           (peer.uid ? open_local_ : open_remote_) >= options_.connections;
  };

  if (is_barred(sender_of(peer, holder))) return refuse("parsing_time", "it held up other callers");
  // Calls are matched to their connection by its address.
  if (const auto twin = by_address_.find(peer.address);
      twin != by_address_.end() && is_open(*twin->second)) {
    return refuse("connections", "another has the same address and port");
  }
  if ((is_full() || own() >= options_.connections_per_peer) && Clock::now() >= next_sweep_) sweep();
  if (own() >= options_.connections_per_peer) {
    return refuse("connections", "it is past `connections_per_peer` in [limits]");
  }
  if (!is_full()) return {};

  // The peer that has most gives way, so that no few of them can keep the others out.
  const Members* most = nullptr;
  for (const auto& [name, members] : by_peer_) {
    const Connection& one = **members.begin();
    if (one.peer.uid.has_value() == peer.uid.has_value() &&
        one.holder.kind != Holder::Kind::kOwner &&
        members.size() > (most != nullptr ? most->size() : own() + 1)) {
      most = &members;
    }
  }
  if (most == nullptr) return refuse("connections", "it is past `connections` in [limits]");
  drop(**std::ranges::min_element(*most, {},
                                  [](const Connection* connection) {
                                    return std::pair(connection->calls, connection->cookie);
                                  }),
       "connections");
  return {};
}

// The kernel has just given out this number, so whatever had it before is closed.
bool ConnectionTable::is_free_for(int descriptor, const Peer& peer) {
  const auto found = by_descriptor_.find(descriptor);
  if (found == by_descriptor_.end()) return true;
  Connection& last = *found->second;
  note_closed(last);
  return !last.peer.uid || last.peer.uid == peer.uid || Clock::now() - *last.closed > kQuarantine;
}

bool ConnectionTable::is_barred(const std::string& name) {
  const auto found = barred_until_.find(name);
  return found != barred_until_.end() && Clock::now() < found->second;
}

bool ConnectionTable::is_open(Connection& connection) {
  if (!connection.closed && cookie_of(connection.descriptor) != connection.cookie) {
    note_closed(connection);
  }
  return !connection.closed;
}

void ConnectionTable::note_closed(Connection& connection) {
  if (connection.closed) return;
  connection.closed = Clock::now();
  --(connection.peer.uid ? open_local_ : open_remote_);
  leave(by_peer_, connection.peer.name, connection);
  leave(by_holder_, connection.holder.name, connection);
  by_address_.erase(connection.peer.address);
}

// gRPC then fails to read and write, ends the connection's calls and closes it.
void ConnectionTable::drop(Connection& connection, std::string_view bound) {
  if (!is_open(connection)) return;
  shutdown(connection.descriptor, SHUT_RDWR);
  connection.dropped = true;
  note_closed(connection);
  on_bound_(bound, connection.holder.name);
  log_seldom(cat("dropped a connection of ", printable(connection.holder.name), " from ",
                 connection.peer.name, " at the bound ", bound));
}

// A flood of connections can spend only a tenth of a thread's time here.
void ConnectionTable::sweep() {
  const Clock::time_point start = Clock::now();
  for (const auto& [descriptor, connection] : by_descriptor_) is_open(*connection);
  next_sweep_ = start + 10 * (Clock::now() - start);
}

ConnectionTable::Pointer ConnectionTable::find(std::string_view grpc_peer) const {
  if (grpc_peer.starts_with("fd:")) {
    const auto descriptor = parse_number(grpc_peer.substr(3));
    const std::lock_guard lock(mutex_);
    const auto found = by_descriptor_.find(descriptor ? static_cast<int>(*descriptor) : -1);
    return found != by_descriptor_.end() && found->second->peer.uid ? found->second : nullptr;
  }
  const std::string address = address_in(grpc_peer);
  const std::lock_guard lock(mutex_);
  const auto found = by_address_.find(address);
  return found != by_address_.end() ? found->second : nullptr;
}

size_t ConnectionTable::count() {
  const std::lock_guard lock(mutex_);
  if (Clock::now() >= next_sweep_) sweep();
  return open_local_ + open_remote_;
}

// A reload can give or take a grant while a connection lasts.
void ConnectionTable::assign(Connection& connection, const Holder& holder) {
  if (connection.closed) return;
  if (connection.holder.name != holder.name) {
    leave(by_holder_, connection.holder.name, connection);
    by_holder_[holder.name].insert(&connection);
  }
  connection.holder = holder;
  if (is_barred(sender_of(connection.peer, holder))) drop(connection, "parsing_time");
}

void ConnectionTable::begin_call(Connection& connection, const Holder& holder) {
  const std::lock_guard lock(mutex_);
  assign(connection, holder);
  ++connection.calls;
  ++connection.recent_requests;
  note_growth(connection, Connection::kCallBytes);
}

size_t ConnectionTable::await_request(Connection& connection) {
  const std::lock_guard lock(mutex_);
  ++connection.awaited;
  return connection.undelivered();
}

void ConnectionTable::end_request(Connection& connection, size_t bytes) {
  const std::lock_guard lock(mutex_);
  --connection.awaited;
  ++connection.recent_requests;
  connection.deliver(bytes);
  connection.settle();
}

void ConnectionTable::add_unsent(Connection& connection, ptrdiff_t bytes) {
  const std::lock_guard lock(mutex_);
  connection.unsent += bytes;
  if (bytes > 0) note_growth(connection, bytes);
}

void ConnectionTable::end_call(Connection& connection) {
  const std::lock_guard lock(mutex_);
  --connection.calls;
  connection.settle();
}

bool ConnectionTable::note_read(int descriptor, size_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto found = by_descriptor_.find(descriptor);
  if (found == by_descriptor_.end()) return true;
  Connection& connection = *found->second;
  if (!connection.closed) {
    connection.received += bytes;
    connection.recent_bytes += bytes;
    if (bytes == 0) *connection.hung_up = true;
    bytes == 0 ? note_closed(connection) : note_growth(connection, bytes);
  }
  // By now the number may be that of a socket that is none of our business.
  return !connection.dropped || cookie_of(descriptor) != connection.cookie;
}

void ConnectionTable::bar(int descriptor) {
  const std::lock_guard lock(mutex_);
  const auto found = by_descriptor_.find(descriptor);
  if (found == by_descriptor_.end() || !is_open(*found->second)) return;
  Connection& connection = *found->second;
  const std::string sender = sender_of(connection.peer, connection.holder);
  const bool is_owner = connection.holder.kind == Holder::Kind::kOwner;
  const Members alike = by_holder_[connection.holder.name];
  drop(connection, "parsing_time");
  if (is_owner) return;
  barred_until_[sender] = Clock::now() + kBarredFor;
  for (Connection* other : alike) {
    if (sender_of(other->peer, other->holder) == sender) drop(*other, "parsing_time");
  }
}

void ConnectionTable::tend() {
  constexpr uint64_t kTendingsToHalve = 30;
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  if (now < next_tending_) return;
  next_tending_ = now + std::chrono::milliseconds(900);
  const bool halve = ++tendings_ % kTendingsToHalve == 0;
  for (const auto& [name, members] : by_holder_) {
    for (Connection* connection : members) {
      connection->recent_requests = 0;
      if (halve) connection->recent_bytes /= 2;
    }
  }
  std::erase_if(barred_until_, [now](const auto& barred) { return barred.second < now; });
  limit_memory();
}

void ConnectionTable::note_growth(const Connection& connection, size_t bytes) {
  if (connection.holder.kind == Holder::Kind::kNoGrant) limit_callers_without_grant();
  unchecked_growth_ += bytes;
  if (unchecked_growth_ >= kMib) limit_memory();
}

// Of those that weigh about the same, the oldest of the peer that has most. So an ordinary client
// that has just connected does not go in place of a flood that shares its holder.
Connection& ConnectionTable::heaviest_of(const Members& members) const {
  const auto rank = [this](const Connection* connection) {
    const size_t weight = connection->weight();
    return std::tuple(weight / kMib, by_peer_.at(connection->peer.name).size(),
                      weight / Connection::kTlsBytes, ~connection->cookie);
  };
  return **std::ranges::max_element(members, {}, rank);
}

void ConnectionTable::limit_callers_without_grant() {
  while (by_holder_.contains(kNoGrant.name)) {
    const Members& members = by_holder_[kNoGrant.name];
    if (weight_of(members) <= kAllowanceWithoutGrant) return;
    drop(heaviest_of(members), "no_grant");
  }
}

// The estimates only say who holds most. Whether anyone must give way is for real memory to say.
void ConnectionTable::limit_memory() {
  unchecked_growth_ = 0;
  const size_t limit = options_.memory_mib * kMib;
  size_t resident = resident_bytes();
  if (resident <= limit ||
      (Clock::now() < next_relief_ && resident < resident_after_relief_ + kReliefMargin)) {
    return;
  }
  malloc_trim(0);
  resident = resident_after_relief_ = resident_bytes();
  next_relief_ = Clock::now() + kReliefPause;
  if (resident <= limit) return;

  const size_t explained = drop_heaviest_holders(resident - limit + kReliefMargin);
  if (resident <= limit + explained + 2 * kReliefMargin) return;
  drop_busiest_holder();
}

// The estimates can be fooled: a few bytes can keep a whole read buffer alive. What they miss is
// sought with whoever has lately sent most.
void ConnectionTable::drop_busiest_holder() {
  const Members* busiest = nullptr;
  size_t most = kRoomOfAll;
  for (const auto& [name, members] : by_holder_) {
    size_t sent = 0;
    for (const Connection* connection : members) sent += connection->recent_bytes;
    if (sent <= most || (*members.begin())->holder.kind == Holder::Kind::kOwner) continue;
    busiest = &members;
    most = sent;
  }
  if (busiest != nullptr)
    drop(**std::ranges::max_element(*busiest, {}, &Connection::recent_bytes), "memory");
}

// Returns the weight of all connections before.
size_t ConnectionTable::drop_heaviest_holders(size_t bytes) {
  std::priority_queue<std::pair<size_t, std::string>> excesses;
  size_t total = 0;
  for (const auto& [name, members] : by_holder_) {
    const bool is_owner = (*members.begin())->holder.kind == Holder::Kind::kOwner;
    const size_t room = is_owner ? kRoomOfOwner : kRoomOfHolder;
    const size_t weight = weight_of(members);
    total += weight;
    if (weight > room) excesses.emplace(weight - room, name);
  }
  const size_t wanted = std::min(bytes, total - std::min(total, kRoomOfAll));
  for (size_t freed = 0; freed < wanted && !excesses.empty();) {
    const auto [excess, name] = excesses.top();
    excesses.pop();
    Connection& heaviest = heaviest_of(by_holder_[name]);
    const size_t weight = heaviest.weight();
    drop(heaviest, "memory");
    freed += weight;
    if (excess > weight) excesses.emplace(excess - weight, name);
  }
  return total;
}

}  // namespace pudica::api
