#include "cli/agent/server.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <list>
#include <thread>

#include "shared/base/deadline.h"
#include "shared/base/log.h"
#include "shared/base/socket_file.h"
#include "shared/base/text.h"
#include "shared/key_files/ssh_wire.h"
#include "shared/secrets/secret.h"

namespace pudica::cli::agent {
namespace {

constexpr size_t kMaxConnections = 256;
// For the rest of a request to come, and for an answer to be taken.
constexpr std::chrono::seconds kTransferTime(5);
// Clients keep a connection for hours, so an idle one is closed only to make room.
constexpr std::chrono::seconds kIdleTime(5);
constexpr std::chrono::milliseconds kAcceptPause(100);
constexpr Clock::time_point kNever = Clock::time_point::max();

// Whether the descriptor was ready in time.
bool await(const Fd& fd, short event, Clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  pollfd waiting{fd.get(), event};
  const int timeout = deadline == kNever ? -1 : static_cast<int>(std::max(left.count(), 0L));
  return TEMP_FAILURE_RETRY(poll(&waiting, 1, timeout)) > 0;
}

class Connection {
 public:
  Connection(Fd socket, Keyring& keyring)
      : socket_(std::move(socket)), thread_([this, &keyring] { run(keyring); }) {}
  ~Connection() {
    stop_reading();
    thread_.join();
  }

  // A request that is under way is still answered, but none behind it.
  void stop_reading() {
    stopping_ = true;
    shutdown(socket_.get(), SHUT_RD);
  }

  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] Clock::time_point idle_since() const { return idle_since_; }

 private:
  void run(Keyring& keyring) {
    while (await(socket_, POLLIN, kNever) && !stopping_) {
      idle_since_ = kNever;
      if (!answer_request(keyring)) break;
      idle_since_ = Clock::now();
    }
    shutdown(socket_.get(), SHUT_RDWR);
    ended_ = true;
  }

  // Whether the connection goes on.
  bool answer_request(Keyring& keyring) {
    const Clock::time_point deadline = Clock::now() + kTransferTime;
    std::string length(sizeof(uint32_t), '\0');
    if (!transfer(POLLIN, writable_data(length), length.size(), deadline)) return false;
    const uint32_t size = ssh::Reader(length).uint32();
    if (size == 0 || size > kMaxMessageSize) {
      log_seldom(cat("closed a connection that announced a message of ", size,
                     " bytes; one has from 1 to ", kMaxMessageSize));
      return false;
    }
    Secret request(size);  // ssh-add sends a private key without asking first.
    if (!transfer(POLLIN, request.data(), size, deadline)) return false;
    const Result<std::string> reply = answer(request.view(), keyring);
    request = Secret();
    if (!reply.ok()) log_seldom(reply.error().message);
    std::string framed = ssh::string(reply.ok() ? std::string_view(*reply) : kFailure);
    return transfer(POLLOUT, writable_data(framed), framed.size(), Clock::now() + kTransferTime);
  }

  // Receives for POLLIN, and sends for POLLOUT.
  bool transfer(short event, uint8_t* bytes, size_t size, Clock::time_point deadline) const {
    while (size > 0) {
      if (!await(socket_, event, deadline)) {
        log_seldom("closed a connection that stalled within a message");
        return false;
      }
      const ssize_t moved = event == POLLIN ? recv(socket_.get(), bytes, size, 0)
                                            : send(socket_.get(), bytes, size, MSG_NOSIGNAL);
      if (moved < 0 && errno == EAGAIN) continue;
      if (moved <= 0) return false;
      bytes += moved;
      size -= moved;
    }
    return true;
  }

  const Fd socket_;
  std::atomic<Clock::time_point> idle_since_ = Clock::now();
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> ended_ = false;
  std::thread thread_;
};

// Whether there is room for one more.
bool make_room(std::list<Connection>& connections) {
  connections.remove_if([](const Connection& connection) { return connection.ended(); });
  if (connections.size() < kMaxConnections) return true;
  const auto idlest = std::ranges::min_element(connections, {}, &Connection::idle_since);
  if (idlest->idle_since() > Clock::now() - kIdleTime) return false;
  log_seldom(cat("closed the idlest of ", kMaxConnections, " connections, to make room"));
  idlest->stop_reading();
  return false;
}

// Whether it may be called again at once.
bool accept_one(const SocketFile& listener, std::list<Connection>& connections, Keyring& keyring) {
  if (!make_room(connections)) return false;
  Fd socket(accept4(listener.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  const int cause = errno;
  if (!socket.valid()) {
    log_seldom(system_error("cannot accept a connection", cause).message);
    return false;
  }
  const Result<uid_t> uid = peer_uid(socket);
  if (!uid.ok()) {
    log_seldom(uid.error().message);
  } else if (*uid != geteuid()) {
    log_seldom(
        cat("refused a connection from uid ", *uid, "; this agent serves only uid ", geteuid()));
  } else {
    connections.emplace_back(std::move(socket), keyring);
  }
  return true;
}

}  // namespace

Result<> serve(const std::string& path, Keyring& keyring, const Fd& stop) {
  std::list<Connection> connections;
  const SocketFile listener = PUDICA_TRY(SocketFile::listen(path));
  log_info(cat("the SSH agent is ready on ", path));
  while (true) {
    std::array waiting{pollfd{stop.get(), POLLIN}, pollfd{listener.fd(), POLLIN}};
    if (TEMP_FAILURE_RETRY(poll(waiting.data(), waiting.size(), -1)) < 0) {
      return system_error("cannot wait for connections", errno);
    }
    if (waiting[0].revents != 0) break;
    if (!accept_one(listener, connections, keyring)) {
      await(stop, POLLIN, Clock::now() + kAcceptPause);
    }
  }
  for (Connection& connection : connections) connection.stop_reading();
  return {};
}

}  // namespace pudica::cli::agent
