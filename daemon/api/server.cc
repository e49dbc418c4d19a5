#include "api/server.h"

#include <absl/synchronization/mutex.h>
#include <google/protobuf/stubs/logging.h>
#include <grpc/grpc_security.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/server_posix.h>

#include <latch>

#include "api/call_queue.h"
#include "api/connections/listener.h"
#include "api/connections/read_meter.h"
#include "api/health.h"
#include "api/reflection.h"
#include "api/stand_in_tls.h"
#include "policy/tls_context.h"
#include "shared/base/cpus.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica::api {
namespace {

// With the second that the last answers get, the daemon is gone within twenty.
constexpr std::chrono::seconds kLongestDrain(17);
constexpr size_t kUploadSlots = 8;

// gRPC's own watcher would serve whatever the files hold. This serves only what has been checked.
class ReloadingCredentials final : public grpc::ServerCredentials {
 public:
  ReloadingCredentials(const policy::CallerResolver& resolver,
                       std::shared_ptr<const policy::TlsContext> stand_in)
      : resolver_(resolver), stand_in_(std::move(stand_in)) {}

  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    grpc_server_credentials* credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY, fetch, this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  // gRPC asks before each handshake, one thread at a time.
  static grpc_ssl_certificate_config_reload_status fetch(
      void* context, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<ReloadingCredentials*>(context);
    std::shared_ptr<const policy::TlsContext> tls = self.resolver_.settings().tls;
    if (!tls) tls = self.stand_in_;
    if (tls == self.served_) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    self.served_ = tls;
    const grpc_ssl_pem_key_cert_pair own{tls->private_key.c_str(), tls->certificate_chain.c_str()};
    *config = grpc_ssl_server_certificate_config_create(tls->client_cas.c_str(), &own, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const policy::CallerResolver& resolver_;
  const std::shared_ptr<const policy::TlsContext> stand_in_;
  std::shared_ptr<const policy::TlsContext> served_;
};

// It sets no resource quota: when that runs out, gRPC ends the calls of whoever comes first.
void set_limits(grpc::ServerBuilder& builder, const ServerOptions& options) {
  // gRPC would check only once it holds a whole message. call_queue.cc does, with a better error.
  builder.SetMaxReceiveMessageSize(-1);
  // A compressed message is inflated before its size is checked.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);

  const std::pair<const char*, uint32_t> arguments[] = {
      {GRPC_ARG_MAX_CONCURRENT_STREAMS, options.streams},
      {GRPC_ARG_MAX_CONNECTION_IDLE_MS, options.idle_seconds * 1000},
      {GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20'000},
      {GRPC_ARG_KEEPALIVE_TIME_MS, options.idle_seconds * 1000 + 60'000},
      {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
      {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000},
      {GRPC_ARG_HTTP2_BDP_PROBE, 0},
      {GRPC_ARG_TCP_MAX_READ_CHUNK_SIZE, 32 << 10},  // One read of bare headers is 30 MiB of calls.
      {GRPC_ARG_HTTP2_WRITE_BUFFER_SIZE, 4 << 10},   // What waits there is not counted as unsent.
      {GRPC_ARG_ENABLE_CHANNELZ, 0},
      {GRPC_ARG_ENABLE_DEADLINE_CHECKS,
       0},  // call_queue.cc does it, without a timer for each call.
      {GRPC_ARG_ENABLE_PER_MESSAGE_COMPRESSION, 0},
      {GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0},
  };
  for (const auto& [name, value] : arguments) {
    builder.AddChannelArgument(name, static_cast<int>(value));
  }
}

// Both libraries write a line for each bad handshake or message, which anyone can send.
void tame_library_logs() {
  gpr_set_log_function([](gpr_log_func_args* line) { log_seldom(cat("gRPC: ", line->message)); });
  google::protobuf::SetLogHandler(nullptr);
}

class GrpcServer final : public Server {
 public:
  GrpcServer(const ServerOptions& options, Service& service, policy::CallerResolver& resolver,
             const ConnectionTable::OnBound& on_bound, std::unique_ptr<Listener> listener)
      : service_(service),
        listener_(std::move(listener)),
        connections_(options, on_bound),
        meter_(connections_, options.streams),
        calls_{{}, resolver, connections_, on_bound, std::chrono::seconds(options.idle_seconds)} {
    service.add_to(calls_.endpoints);
    health_.add_to(calls_.endpoints);
    add_reflection(calls_.endpoints);
  }

  ~GrpcServer() override {
    if (!server_) return;
    health_.stop();
    listener_.reset();
    service_.drain(kLongestDrain);
    // What is left by now is the last answers on their way, and idle streams.
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(1));
    while (const int left = calls_.live_calls) calls_.live_calls.wait(left);
    for (const auto& queue : queues_) queue->Shutdown();
    for (std::thread& poller : pollers_) poller.join();
    tls_.reset();
    server_.reset();
  }

  Result<> start(const ServerOptions& options) {
    grpc::ServerBuilder builder;
    set_limits(builder, options);
    builder.RegisterAsyncGenericService(&generic_);  // Or the server would answer calls itself.
    auto stand_in = PUDICA_TRY(make_stand_in_tls());
    credentials_ = std::make_shared<ReloadingCredentials>(calls_.resolver, std::move(stand_in));
    tls_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials_);
    queues_.resize(std::clamp<size_t>(allowed_cpus().size() / 2, 1, 8));
    calls_.upload_slots = std::max<size_t>(2, kUploadSlots / queues_.size());
    for (auto& queue : queues_) queue = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (!server_) {
      return Error{Category::kInternal, "SYSTEM_ERROR", "gRPC cannot start; the log says why"};
    }

    calls_.server = server_->c_server();
    const auto ready = std::make_shared<std::latch>(queues_.size());
    for (const auto& queue : queues_) {
      pollers_.emplace_back([this, &queue, ready] {
        serve_calls(calls_, queue->cq(), [&ready] { ready->count_down(); });
      });
      pthread_setname_np(pollers_.back().native_handle(), "pudica-grpc");
    }
    ready->wait();
    return {};
  }

  void accept() override {
    listener_->start([this](Fd accepted, const Peer& peer) {
      const Holder holder = peer.uid ? holder_of(*calls_.resolver.identify({peer.uid})) : Holder();
      Result<Fd> socket = connections_.admit(std::move(accepted), peer, holder);
      ReadMeter::begin_turn();  // gRPC reads at once, on this thread.
      if (!socket.ok()) {
        log_seldom(socket.error().message);
      } else if (peer.uid) {
        grpc::AddInsecureChannelFromFd(server_.get(), socket->release());
      } else {
        grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
        connection.fd = socket->release();
        tls_->HandleNewConnection(&connection);
      }
    });
  }

  Result<> listen_on(const std::vector<std::string>& addresses) override {
    return listener_->listen_on(addresses);
  }

  [[nodiscard]] std::vector<std::string> endpoints() const override {
    return listener_->endpoints();
  }

  void set_serving(bool serving) override { health_.set_serving(serving); }

  size_t connections() override { return connections_.count(); }

 private:
  Service& service_;
  std::unique_ptr<Listener> listener_;
  ConnectionTable connections_;
  ReadMeter meter_;
  Health health_;
  grpc::AsyncGenericService generic_;
  CallContext calls_;
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> tls_;
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues_;
  std::unique_ptr<grpc::Server> server_;
  std::vector<std::thread> pollers_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::open(const ServerOptions& options, Service& service,
                                             policy::CallerResolver& resolver,
                                             observe::Metrics& metrics) {
  tame_library_logs();
  // Debian builds Abseil with this on, at a cost to every lock that gRPC takes.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  auto server = std::make_unique<GrpcServer>(
      options, service, resolver, std::bind_front(&observe::Metrics::count_bound, &metrics),
      PUDICA_TRY(Listener::open(options)));
  PUDICA_TRY(server->start(options));
  return server;
}

}  // namespace pudica::api
