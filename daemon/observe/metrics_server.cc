// prometheus-cpp's own Exposer gives each connection a thread, which an idle one keeps.
#include "observe/metrics_server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <thread>

#include "observe/http_connections.h"
#include "shared/base/file.h"
#include "shared/base/text.h"

namespace pudica::observe {
namespace {

using HttpResponse = std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)>;

constexpr size_t kHttpRequestBytes = 16384;
constexpr int kHttpSendBufferBytes = 32768;
// How much of /metrics is made afresh. That bounds the work, and the pages that slow readers hold.
constexpr double kPageBytesPerSecond = 1 << 20;
constexpr double kPageBytesAtOnce = 4 << 20;

// The library counts references to it, so any number of connections may send one.
HttpResponse http_response(std::string text, const char* type = "text/plain; charset=utf-8") {
  HttpResponse response(
      MHD_create_response_from_buffer(text.size(), text.data(), MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (!response) throw std::bad_alloc();
  MHD_add_response_header(response.get(), MHD_HTTP_HEADER_CONTENT_TYPE, type);
  MHD_add_response_header(response.get(), MHD_HTTP_HEADER_CONNECTION, "close");
  return response;
}

Error cannot_serve_metrics(const std::string& address, std::string_view why) {
  return {Category::kInvalidArgument, "BAD_CONFIG",
          cat("cannot serve metrics on ", quote(address), ": ", why,
              "; give a free HOST:PORT of this machine, such as 127.0.0.1:9464")};
}

// A name that has both kinds of address stands for its IPv4 one.
Result<Fd> listen_for_http(const std::string& address) {
  const size_t colon = address.rfind(':');
  const auto port = parse_number(colon == std::string::npos ? "" : address.substr(colon + 1));
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (!port || *port > UINT16_MAX ||
      getaddrinfo(host.c_str(), cat(*port).c_str(), &hints, &found) != 0) {
    return cannot_serve_metrics(address, "there is no such address");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  const addrinfo* chosen = found;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    if (each->ai_family == AF_INET && chosen->ai_family != AF_INET) chosen = each;
  }

  Fd listening(socket(chosen->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const auto set = [&](int level, int option, int value) {
    setsockopt(listening.get(), level, option, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_REUSEADDR, 1);
  if (chosen->ai_family == AF_INET6) set(IPPROTO_IPV6, IPV6_V6ONLY, 1);
  // Connections inherit these two, which bound what the kernel holds for a peer that does not read.
  set(SOL_SOCKET, SO_SNDBUF, kHttpSendBufferBytes);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, HttpConnections::kLifetime / std::chrono::milliseconds(1));
  if (bind(listening.get(), chosen->ai_addr, chosen->ai_addrlen) != 0 ||
      listen(listening.get(), SOMAXCONN) != 0) {
    return cannot_serve_metrics(address, std::generic_category().message(errno));
  }
  return listening;
}

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

class HttpServer final : public MetricsServer {
 public:
  HttpServer(Metrics& metrics, Probes probes)
      : metrics_(metrics), probes_(std::move(probes)), connections_(metrics) {}

  ~HttpServer() override {
    if (daemon_ == nullptr) return;
    eventfd_write(stop_.get(), 1);
    thread_.join();
    MHD_stop_daemon(daemon_);
  }

  Result<> run_on(Fd listening) {
    stop_ = Fd(eventfd(0, EFD_CLOEXEC));
    if (!stop_.valid()) return system_error("cannot make an eventfd", errno);
    sockaddr_in6 bound{};  // The port is in the same place for both families.
    socklen_t size = sizeof bound;
    getsockname(listening.get(), reinterpret_cast<sockaddr*>(&bound), &size);
    port_ = ntohs(bound.sin6_port);
    // The library's own limit makes it stop accepting. It leaves room for those being dropped.
    daemon_ = MHD_start_daemon(
        MHD_USE_EPOLL, 0, nullptr, nullptr, on_request, this, MHD_OPTION_LISTEN_SOCKET,
        listening.release(), MHD_OPTION_NOTIFY_CONNECTION, on_connection, this,
        MHD_OPTION_CONNECTION_LIMIT, static_cast<unsigned>(2 * HttpConnections::kMost),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, kHttpRequestBytes, MHD_OPTION_END);
    if (daemon_ == nullptr) return system_error("cannot serve metrics", errno);
    thread_ = std::thread([this] { serve_until_stopped(); });
    pthread_setname_np(thread_.native_handle(), "pudica-http");
    return {};
  }

  [[nodiscard]] int port() const override { return port_; }

 private:
  // The library's timeouts measure silence alone, so the loop and the deadlines are here.
  void serve_until_stopped() {
    const int events = MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    std::array<pollfd, 2> watched{{{stop_.get(), POLLIN, 0}, {events, POLLIN, 0}}};
    while (watched[0].revents == 0) {
      MHD_run(daemon_);
      int64_t wait_ms = -1;
      if (const auto next = connections_.drop_overdue()) {
        wait_ms = std::max<int64_t>(0, (*next - Clock::now()) / std::chrono::milliseconds(1)) + 1;
      }
      if (MHD_UNSIGNED_LONG_LONG due = 0; MHD_get_timeout(daemon_, &due) == MHD_YES) wait_ms = 0;
      poll(watched.data(), watched.size(), static_cast<int>(wait_ms));
    }
  }

  static void on_connection(void* server, MHD_Connection* connection, void** /*state*/,
                            MHD_ConnectionNotificationCode event) {
    HttpConnections& connections = static_cast<HttpServer*>(server)->connections_;
    event == MHD_CONNECTION_NOTIFY_STARTED ? connections.add(socket_of(connection))
                                           : connections.remove(socket_of(connection));
  }

  // It answers as soon as the headers are in, so no body is ever read.
  static MHD_Result on_request(void* server, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* /*body*/,
                               size_t* /*body_size*/, void** /*state*/) {
    HttpServer& self = *static_cast<HttpServer*>(server);
    self.connections_.note_request(socket_of(connection));
    const bool reads = std::string_view(method) == "GET" || std::string_view(method) == "HEAD";
    const auto [status, response] = self.answer(reads ? path : "");
    return MHD_queue_response(connection, status, response.get());
  }

  std::pair<unsigned, const HttpResponse&> answer(std::string_view path) {
    if (path == "/metrics") return {MHD_HTTP_OK, page()};
    if (path != "/healthz" && path != "/readyz") return {MHD_HTTP_NOT_FOUND, not_found_};
    if (!probes_.alive()) return {MHD_HTTP_SERVICE_UNAVAILABLE, stuck_};
    if (path == "/readyz" && !probes_.ready()) return {MHD_HTTP_SERVICE_UNAVAILABLE, not_serving_};
    return {MHD_HTTP_OK, ok_};
  }

  const HttpResponse& page() {
    const Clock::time_point before = std::exchange(last_scrape_, Clock::now());
    page_bytes_left_ =
        std::min(kPageBytesAtOnce,
                 page_bytes_left_ + to_seconds(last_scrape_ - before) * kPageBytesPerSecond);
    if (page_bytes_left_ > 0) {
      std::string text = metrics_.text();
      page_bytes_left_ -= static_cast<double>(text.size());
      page_ = http_response(std::move(text), "text/plain; version=0.0.4; charset=utf-8");
    } else {
      metrics_.count_http_limit("fresh_pages");
    }
    return page_;
  }

  Metrics& metrics_;
  const Probes probes_;
  HttpConnections connections_;

  const HttpResponse ok_ = http_response("ok\n");
  const HttpResponse stuck_ = http_response("stuck\n");
  const HttpResponse not_serving_ = http_response("not serving\n");
  const HttpResponse not_found_ =
      http_response("only GET /metrics, /healthz and /readyz are served here\n");
  HttpResponse page_{nullptr, MHD_destroy_response};
  double page_bytes_left_ = kPageBytesAtOnce;
  Clock::time_point last_scrape_ = Clock::now();

  Fd stop_;
  MHD_Daemon* daemon_ = nullptr;
  int port_ = 0;
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<MetricsServer>> MetricsServer::start(const std::string& address,
                                                            Metrics& metrics, Probes probes) {
  auto server = std::make_unique<HttpServer>(metrics, std::move(probes));
  PUDICA_TRY(server->run_on(PUDICA_TRY(listen_for_http(address))));
  return server;
}

}  // namespace pudica::observe
