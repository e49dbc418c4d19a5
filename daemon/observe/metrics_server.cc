// prometheus-cpp's own Exposer wraps the same web server, but adds series that do not begin
// pudica_ and does not say why it cannot listen.
#include "observe/metrics_server.h"

#include <arpa/inet.h>
#include <civetweb.h>
#include <netdb.h>

#include <array>

#include "shared/base/text.h"

namespace pudica::observe {
namespace {

constexpr int kOk = 200;
constexpr int kNotFound = 404;

int serve(mg_connection* connection) {
  const mg_request_info& request = *mg_get_request_info(connection);
  if (std::string_view(request.request_method) != "GET" || request.local_uri == nullptr ||
      std::string_view(request.local_uri) != "/metrics") {
    mg_send_http_error(connection, kNotFound, "%s", "only GET /metrics is served here");
    return kNotFound;
  }
  const std::string text = static_cast<const Metrics*>(request.user_data)->text();
  mg_send_http_ok(connection, "text/plain; version=0.0.4; charset=utf-8",
                  static_cast<int64_t>(text.size()));
  mg_write(connection, text.data(), text.size());
  return kOk;
}

// The first complaint of the web server on this thread, which says why it did not start.
thread_local std::string complaint;

int keep_complaint(const mg_connection* /*connection*/, const char* message) {
  if (complaint.empty()) complaint = message;
  return 1;
}

// The web server has a syntax of its own, in which a bare port means every interface.
Result<std::string> numeric_address(const std::string& address) {
  const size_t colon = address.rfind(':');
  const auto port = parse_number(colon == std::string::npos ? "" : address.substr(colon + 1));
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

  addrinfo* found = nullptr;
  if (!port || *port > UINT16_MAX || getaddrinfo(host.c_str(), nullptr, nullptr, &found) != 0) {
    return Error{Category::kInvalidArgument, "BAD_CONFIG",
                 cat("cannot serve metrics on ", quote(address),
                     "; give HOST:PORT of this machine, such as 127.0.0.1:9464")};
  }
  const addrinfo* chosen = found;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    if (each->ai_family == AF_INET && chosen->ai_family != AF_INET) chosen = each;
  }
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(chosen->ai_addr, chosen->ai_addrlen, text.data(), text.size(), nullptr, 0,
              NI_NUMERICHOST);
  const bool bracketed = chosen->ai_family == AF_INET6;
  freeaddrinfo(found);
  return cat(bracketed ? "[" : "", text.data(), bracketed ? "]:" : ":", *port);
}

}  // namespace

Result<std::unique_ptr<MetricsServer>> MetricsServer::start(const std::string& address,
                                                            Metrics& metrics) {
  const std::string listen = PUDICA_TRY(numeric_address(address));
  auto options = std::to_array<const char*>({"listening_ports", listen.c_str(), "num_threads", "2",
                                             "request_timeout_ms", "3000", nullptr});
  mg_callbacks callbacks{};
  callbacks.log_message = keep_complaint;
  callbacks.begin_request = serve;
  complaint.clear();
  mg_context* context = mg_start(&callbacks, &metrics, options.data());
  if (context == nullptr) {
    return Error{Category::kFailedPrecondition, "BAD_CONFIG",
                 cat("cannot serve metrics on ", quote(address), ": ", complaint,
                     "; choose another address")};
  }
  return std::unique_ptr<MetricsServer>(new MetricsServer(context));
}

MetricsServer::~MetricsServer() { mg_stop(context_); }

int MetricsServer::port() const {
  mg_server_port listening{};
  mg_get_server_ports(context_, 1, &listening);
  return listening.port;
}

}  // namespace pudica::observe
