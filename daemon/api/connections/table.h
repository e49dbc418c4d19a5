// The open connections: whose they are, what each holds, and which must go when there is no room.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "api/connections/connection.h"
#include "api/connections/options.h"
#include "shared/base/file.h"

namespace pudica::api {

// gRPC closes a connection without saying so, and names a local one only by its descriptor. So this
// finds closed ones by looking, and keeps a descriptor's number from passing to another uid while a
// call from its last connection could still be on its way. Safe to call from any thread.
class ConnectionTable {
 public:
  using Pointer = std::shared_ptr<Connection>;
  // Told of each connection that a bound refuses or drops. It must not call the table.
  using OnBound = std::function<void(std::string_view bound, std::string_view identity)>;

  ConnectionTable(const ServerOptions& options, OnBound on_bound);

  // The socket, perhaps under another number, unless it is past a limit.
  Result<Fd> admit(Fd socket, const Peer& peer, const Holder& holder);

  // By gRPC's name for the peer: "fd:7" or "ipv4:192.0.2.1:4711". Null if it has gone.
  [[nodiscard]] Pointer find(std::string_view grpc_peer) const;
  size_t count();

  // A call's life. Each request that it awaits ends with the bytes delivered, which may be none.
  void begin_call(Connection& connection, const Holder& holder);
  // Returns how many bytes are undelivered.
  size_t await_request(Connection& connection);
  void end_request(Connection& connection, size_t bytes);
  void add_unsent(Connection& connection, ptrdiff_t bytes);
  void end_call(Connection& connection);

  // For every read from a socket, a client's or not; no bytes means that the peer has closed.
  // False if the read must fail.
  bool note_read(int descriptor, size_t bytes);
  // Drops the connection, and turns away its identity for a while.
  void bar(int descriptor);

  // Call it about once a second.
  void tend();

 private:
  using Members = std::set<Connection*>;

  Result<> make_room(const Peer& peer, const Holder& holder);
  bool is_free_for(int descriptor, const Peer& peer);
  bool is_barred(const std::string& name);
  bool is_open(Connection& connection);
  void assign(Connection& connection, const Holder& holder);
  void note_closed(Connection& connection);
  void drop(Connection& connection, std::string_view bound);
  void sweep();
  void note_growth(const Connection& connection, size_t bytes);
  [[nodiscard]] Connection& heaviest_of(const Members& members) const;
  void limit_callers_without_grant();
  void limit_memory();
  size_t drop_heaviest_holders(size_t bytes);
  void drop_busiest_holder();

  const ServerOptions options_;
  const OnBound on_bound_;
  mutable std::mutex mutex_;
  std::map<int, Pointer> by_descriptor_;  // with closed ones, until their number is used again
  std::map<std::string, Pointer, std::less<>> by_address_;
  std::map<std::string, Members> by_peer_;
  std::map<std::string, Members> by_holder_;
  std::map<std::string, Clock::time_point> barred_until_;
  size_t open_local_ = 0;
  size_t open_remote_ = 0;
  size_t unchecked_growth_ = 0;
  size_t resident_after_relief_ = 0;
  Clock::time_point next_sweep_;
  Clock::time_point next_relief_;
  Clock::time_point next_tending_;
  uint64_t tendings_ = 0;
};

// The holder of all callers without a grant.
inline const Holder kNoGrant{Holder::Kind::kNoGrant, "(no grant)"};

}  // namespace pudica::api
