#include "api/connections/listener.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica::api {
namespace {

constexpr int kFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

void enable(const Fd& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

Peer remote_peer(sockaddr_storage& address) {
  auto& four = reinterpret_cast<sockaddr_in&>(address);
  in6_addr& six = reinterpret_cast<sockaddr_in6&>(address).sin6_addr;
  const bool is_six = address.ss_family == AF_INET6;
  const auto host = [&]() -> std::string {
    std::array<char, INET6_ADDRSTRLEN> text{};
    const void* bytes = is_six ? static_cast<void*>(&six) : &four.sin_addr;
    return inet_ntop(address.ss_family, bytes, text.data(), text.size());
  };
  // The port is in the same place for both families.
  Peer peer{.address = cat(host(), ":", ntohs(four.sin_port)), .host = host()};
  // One host may well own a whole /64 of IPv6, so that is what counts as a peer.
  if (is_six && !IN6_IS_ADDR_V4MAPPED(&six)) std::fill_n(six.s6_addr + 8, 8, 0);
  peer.name = host();
  return peer;
}

void accept_one(int listening, const Listener::Accepted& accepted) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  Fd socket(accept4(listening, reinterpret_cast<sockaddr*>(&address), &size, kFlags));
  if (!socket.valid()) {
    if (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR) return;
    log_seldom(system_error("cannot accept a connection", errno).message);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    return;
  }
  if (address.ss_family != AF_UNIX) {
    enable(socket, IPPROTO_TCP, TCP_NODELAY);
    accepted(std::move(socket), remote_peer(address));
    return;
  }
  const Result<uid_t> uid = peer_uid(socket);
  if (uid.ok()) accepted(std::move(socket), {cat("uid:", *uid), *uid});
}

}  // namespace

Result<std::unique_ptr<Listener>> Listener::open(const ServerOptions& options) {
  auto listener = std::make_unique<Listener>();
  listener->stop_ = Fd(eventfd(0, EFD_CLOEXEC));
  if (!listener->stop_.valid()) return system_error("cannot make an eventfd", errno);
  listener->local_.emplace(PUDICA_TRY(SocketFile::listen(options.socket)));
  PUDICA_TRY(listener->listen_on(options.listen));
  return listener;
}

Listener::~Listener() { stop_thread(); }

Result<Listener::Port> Listener::open_port(const std::string& address) {
  const std::string what = cat("cannot listen on ", address);
  const std::string written_host = address.substr(0, address.rfind(':'));
  std::string host = written_host;
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  const addrinfo hints{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int failure = getaddrinfo(host.c_str(), &address[written_host.size() + 1], &hints, &found);
  if (failure != 0) {
    return Error{Category::kInvalidArgument, "BAD_CONFIG", cat(what, ": ", gai_strerror(failure))};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);

  Fd listening(socket(found->ai_family, SOCK_STREAM | kFlags, 0));
  if (!listening.valid()) return system_error(what, errno);
  enable(listening, SOL_SOCKET, SO_REUSEADDR);
  if (found->ai_family == AF_INET6) enable(listening, IPPROTO_IPV6, IPV6_V6ONLY);
  if (bind(listening.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listening.get(), SOMAXCONN) != 0 ||
      getsockname(listening.get(), found->ai_addr, &found->ai_addrlen) != 0) {
    return system_error(what, errno);
  }
  // The port is in the same place for both families.
  const uint16_t port = ntohs(reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_port);
  return Port{address, cat(written_host, ":", port), std::move(listening)};
}

Result<> Listener::listen_on(const std::vector<std::string>& addresses) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::equal(ports_, addresses, {}, &Port::address)) return {};
  stop_thread();
  Result<> changed = change_ports(addresses);
  if (accepted_) start_thread();
  return changed;
}

Result<> Listener::change_ports(const std::vector<std::string>& addresses) {
  std::vector<Port*> kept(addresses.size());
  for (Port& old : ports_) {
    size_t place = 0;
    while (place < kept.size() && (addresses[place] != old.address || kept[place] != nullptr)) {
      ++place;
    }
    // Those that go are closed first, since a new address may need the same port.
    if (place == kept.size()) {
      old.socket = Fd();
    } else {
      kept[place] = &old;
    }
  }

  std::vector<Port> fresh(addresses.size());
  for (size_t i = 0; i < fresh.size(); ++i) {
    if (kept[i] != nullptr) continue;
    Result<Port> port = open_port(addresses[i]);
    if (!port.ok()) {
      fresh.clear();
      reopen_closed_ports();
      return port.error();
    }
    fresh[i] = *std::move(port);
  }
  for (size_t i = 0; i < fresh.size(); ++i) {
    if (kept[i] != nullptr) fresh[i] = std::move(*kept[i]);
  }
  ports_ = std::move(fresh);
  return {};
}

void Listener::reopen_closed_ports() {
  for (Port& port : ports_) {
    if (port.socket.valid()) continue;
    Result<Port> again = open_port(port.endpoint);
    if (again.ok()) {
      port.socket = std::move(again->socket);
    } else {
      log_error(again.error().message);
    }
  }
  std::erase_if(ports_, [](const Port& port) { return !port.socket.valid(); });
}

std::vector<std::string> Listener::endpoints() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> endpoints{"unix:" + local_->path()};
  for (const Port& port : ports_) endpoints.push_back(port.endpoint);
  return endpoints;
}

void Listener::start(Accepted accepted) {
  const std::lock_guard lock(mutex_);
  accepted_ = std::move(accepted);
  start_thread();
}

void Listener::start_thread() {
  thread_ = std::thread([this] { accept_until_stopped(); });
  pthread_setname_np(thread_.native_handle(), "pudica-accept");
}

void Listener::stop_thread() {
  if (!thread_.joinable()) return;
  eventfd_t count = 1;
  eventfd_write(stop_.get(), count);
  thread_.join();
  eventfd_read(stop_.get(), &count);
}

void Listener::accept_until_stopped() const {
  std::vector<pollfd> watched{{stop_.get(), POLLIN, 0}, {local_->fd(), POLLIN, 0}};
  for (const Port& port : ports_) watched.push_back({port.socket.get(), POLLIN, 0});
  while (true) {
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    if (watched[0].revents != 0) return;
    for (const pollfd& each : watched) {
      if (each.revents != 0) accept_one(each.fd, accepted_);
    }
  }
}

}  // namespace pudica::api
