#include "observe/http_connections.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <map>

#include "shared/base/text.h"

namespace pudica::observe {
namespace {

// An IPv4 address, or the /64 of an IPv6 one, which one host may well own whole.
std::string peer_of(int socket) {
  sockaddr_in6 address{};
  socklen_t size = sizeof address;
  getpeername(socket, reinterpret_cast<sockaddr*>(&address), &size);
  if (address.sin6_family == AF_INET6) return std::string(as_view(&address.sin6_addr, 8));
  return std::string(as_view(&reinterpret_cast<sockaddr_in&>(address).sin_addr, sizeof(in_addr)));
}

}  // namespace

void HttpConnections::add(int socket) {
  open_.push_back({socket, peer_of(socket), Clock::now() + kLifetime});
  if (open_.size() > kMost) drop(least_deserving(), "connections");
}

void HttpConnections::note_request(int socket) {
  const auto found = std::ranges::find(open_, socket, &Connection::socket);
  if (found != open_.end()) found->has_asked = true;
}

void HttpConnections::remove(int socket) {
  const auto found = std::ranges::find(open_, socket, &Connection::socket);
  if (found == open_.end()) return;
  if (!found->has_asked) metrics_.count_http_limit("no_request");
  open_.erase(found);
}

std::optional<Clock::time_point> HttpConnections::drop_overdue() {
  while (!open_.empty() && open_.front().deadline <= Clock::now()) drop(open_.begin(), "deadline");
  if (open_.empty()) return std::nullopt;
  return open_.front().deadline;
}

// The oldest of the largest crowd. A peer's silent connections and its slow readers are two crowds,
// so that neither displaces a scraper at the same address while that is at the other stage.
HttpConnections::List::iterator HttpConnections::least_deserving() {
  std::map<std::pair<std::string_view, bool>, size_t> crowds;
  for (const Connection& each : open_) ++crowds[{each.peer, each.has_asked}];
  return std::ranges::max_element(open_, {}, [&](const Connection& each) {
    return crowds.at({each.peer, each.has_asked});
  });
}

void HttpConnections::drop(List::iterator connection, std::string_view limit) {
  // So that the kernel does not keep what is still unsent.
  const linger reset{.l_onoff = 1, .l_linger = 0};
  setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  shutdown(connection->socket, SHUT_RDWR);
  metrics_.count_http_limit(limit);
  open_.erase(connection);
}

}  // namespace pudica::observe
