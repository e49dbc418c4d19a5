#include "common/http2/stream.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>

#include "shared/base/text.h"

namespace pudica::client {
namespace {

Error refused(std::string message) {
  return {Category::kUnauthenticated, "CONNECTION_REFUSED", std::move(message)};
}

Error socket_error(std::string_view action, int cause) {
  std::string message = system_error(action, cause).message;
  return cause == EACCES ? refused(std::move(message)) : unreachable(std::move(message));
}

Result<> wait_until_ready(const Fd& socket, short event, Clock::time_point deadline) {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left.count() <= 0) return unreachable("no answer in time");
    pollfd wanted{.fd = socket.get(), .events = event};
    const int ready = poll(&wanted, 1, static_cast<int>(left.count()));
    if (ready > 0) return {};
    if (ready < 0 && errno != EINTR) return socket_error("cannot wait", errno);
  }
}

Result<Fd> connect_to(const sockaddr* address, socklen_t size, Clock::time_point deadline) {
  Fd socket(::socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  int cause = socket.valid() && connect(socket.get(), address, size) == 0 ? 0 : errno;
  if (cause == EINPROGRESS) {
    PUDICA_TRY(wait_until_ready(socket, POLLOUT, deadline));
    socklen_t cause_size = sizeof cause;
    getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &cause, &cause_size);
  }
  if (cause != 0) return socket_error("cannot connect", cause);
  return socket;
}

Result<Fd> connect_unix(const std::string& path, Clock::time_point deadline) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return connect_to(reinterpret_cast<const sockaddr*>(&address), sizeof address, deadline);
}

Result<Fd> connect_tcp(const Endpoint& endpoint, Clock::time_point deadline) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int failure = getaddrinfo(endpoint.host.c_str(), endpoint.port.c_str(), &hints, &first);
  if (failure != 0) return unreachable(cat("cannot resolve the host: ", gai_strerror(failure)));
  const Owned<addrinfo, freeaddrinfo> addresses(first);

  for (const addrinfo* address = first;; address = address->ai_next) {
    // An address that drops packets must leave time for the next.
    const bool last = address->ai_next == nullptr;
    const Clock::time_point limit = last ? deadline : deadline - (deadline - Clock::now()) / 2;
    Result<Fd> socket = connect_to(address->ai_addr, address->ai_addrlen, limit);
    const int on = 1;
    if (socket.ok()) setsockopt(socket->get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (socket.ok() || last) return socket;
  }
}

Result<> send_all(const Fd& socket, std::string_view bytes, Clock::time_point deadline) {
  while (!bytes.empty()) {
    const ssize_t size = send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (size >= 0) {
      bytes.remove_prefix(size);
    } else if (errno == EAGAIN || errno == EINTR) {
      PUDICA_TRY(wait_until_ready(socket, POLLOUT, deadline));
    } else {
      return socket_error("cannot send", errno);
    }
  }
  return {};
}

Result<size_t> receive_some(const Fd& socket, std::span<char> buffer, Clock::time_point deadline) {
  while (true) {
    PUDICA_TRY(wait_until_ready(socket, POLLIN, deadline));
    const ssize_t size = recv(socket.get(), buffer.data(), buffer.size(), 0);
    if (size > 0) return static_cast<size_t>(size);
    if (size == 0) return unreachable("the daemon closed the connection");
    if (errno != EAGAIN && errno != EINTR) return socket_error("cannot receive", errno);
  }
}

Error tls_error(const SSL* ssl, int kind) {
  if (kind == SSL_ERROR_ZERO_RETURN) return unreachable("the daemon closed the connection");
  const long verdict = SSL_get_verify_result(ssl);
  if (verdict == X509_V_OK) return refused("TLS failed: " + openssl_reason());
  return refused(cat("the daemon's certificate is not trusted: ",
                     X509_verify_cert_error_string(verdict), "; check tls_ca and tls_server_name"));
}

}  // namespace

Error unreachable(std::string message) {
  return {Category::kUnavailable, "UNREACHABLE", std::move(message)};
}

template <typename Call>
Result<size_t> Stream::drive_tls(const Call& call, Clock::time_point deadline) {
  while (true) {
    ERR_clear_error();
    const int result = call();
    const int kind = SSL_get_error(ssl_.get(), result);
    if (result <= 0 && kind != SSL_ERROR_WANT_READ) return tls_error(ssl_.get(), kind);
    PUDICA_TRY(send_tls_records(deadline));
    if (result > 0) return static_cast<size_t>(result);

    std::array<char, 4096> records{};
    const int size = static_cast<int>(PUDICA_TRY(receive_some(socket_, records, deadline)));
    PUDICA_TRY(check_openssl(BIO_write(SSL_get_rbio(ssl_.get()), records.data(), size) == size,
                             "buffer TLS records"));
  }
}

Result<> Stream::send_tls_records(Clock::time_point deadline) {
  BIO* pending = SSL_get_wbio(ssl_.get());
  char* records = nullptr;
  const long size = BIO_get_mem_data(pending, &records);
  if (size <= 0) return {};
  PUDICA_TRY(send_all(socket_, as_view(records, size), deadline));
  return check_openssl(BIO_reset(pending) == 1, "buffer TLS records");
}

Result<> Stream::start_tls(Ssl ssl, Clock::time_point deadline) {
  ssl_ = std::move(ssl);
  SSL* tls = ssl_.get();
  SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  PUDICA_TRY(
      check_openssl(SSL_get_rbio(tls) != nullptr && SSL_get_wbio(tls) != nullptr, "start TLS"));
  PUDICA_TRY(drive_tls([&] { return SSL_do_handshake(tls); }, deadline));
  return {};
}

Result<Stream> Stream::open(const Endpoint& endpoint, Credentials& credentials,
                            Clock::time_point deadline) {
  if (endpoint.is_unix()) return Stream(PUDICA_TRY(connect_unix(endpoint.path, deadline)));
  Stream stream(PUDICA_TRY(connect_tcp(endpoint, deadline)));
  PUDICA_TRY(stream.start_tls(PUDICA_TRY(credentials.new_client(endpoint)), deadline));
  return stream;
}

Result<> Stream::write(std::string_view bytes, Clock::time_point deadline) {
  if (!ssl_ || bytes.empty()) return send_all(socket_, bytes, deadline);
  const int size = static_cast<int>(bytes.size());
  PUDICA_TRY(drive_tls([&] { return SSL_write(ssl_.get(), bytes.data(), size); }, deadline));
  return {};
}

Result<size_t> Stream::read(std::span<char> buffer, Clock::time_point deadline) {
  if (!ssl_) return receive_some(socket_, buffer, deadline);
  const int size = static_cast<int>(buffer.size());
  Result<size_t> got =
      drive_tls([&] { return SSL_read(ssl_.get(), buffer.data(), size); }, deadline);
  if (!std::exchange(has_read_, true) && !got.ok() && Clock::now() < deadline) {
    // gRPC sends no alert when it refuses a client.
    return unreachable(got.error().message + " after the handshake; check that it trusts tls_cert");
  }
  return got;
}

}  // namespace pudica::client
