#include "store/etcd_client.h"

#include <grpcpp/grpcpp.h>

#include <algorithm>

#include "common/file.h"
#include "common/patience.h"
#include "common/text.h"
#include "etcd/v3.grpc.pb.h"

namespace pudica::store {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstAttempt{1000};
constexpr milliseconds kAllAttempts{8000};
constexpr milliseconds kBetweenRounds{100};
constexpr size_t kMaxPemSize = size_t{1} << 20;

Result<std::string> read_pem(const std::string& path) {
  if (path.empty()) return "";
  std::string text = PUDICA_TRY(read_file(path, kMaxPemSize));
  // Given nothing, gRPC would trust the system's CAs.
  const size_t start = text.find("-----BEGIN ");
  if (start != std::string::npos) return text.substr(start);
  return Error{Category::kInvalidArgument, "BAD_CONFIG",
               cat(quote(path), " is not PEM; convert it with openssl")};
}

Result<std::shared_ptr<grpc::ChannelCredentials>> credentials_of(const Options& options) {
  if (options.etcd_certificate.empty() != options.etcd_key.empty() ||
      (options.etcd_ca.empty() && !options.etcd_key.empty())) {
    return Error{Category::kInvalidArgument, "BAD_CONFIG",
                 "a client certificate for etcd needs etcd_certificate, etcd_key and etcd_ca"};
  }
  if (options.etcd_ca.empty()) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({PUDICA_TRY(read_pem(options.etcd_ca)),
                               PUDICA_TRY(read_pem(options.etcd_key)),
                               PUDICA_TRY(read_pem(options.etcd_certificate))});
}

grpc::ChannelArguments channel_arguments() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(64 << 20);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // etcd drops a client that pings more often than every five seconds.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 5000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

// The others come from a request that every member would refuse.
bool may_pass(grpc::StatusCode code) {
  return code == grpc::UNAVAILABLE || code == grpc::DEADLINE_EXCEEDED || code == grpc::UNKNOWN ||
         code == grpc::CANCELLED || code == grpc::INTERNAL;
}

Error error_of(const grpc::Status& status, const std::string& location) {
  const std::string start = cat(location, " (", quote(status.error_message()), "); ");
  if (may_pass(status.error_code())) {
    return {Category::kUnavailable, "STORE_UNREACHABLE",
            cat("cannot reach ", start, "check the cluster, the network and the certificates")};
  }
  if (status.error_code() == grpc::OUT_OF_RANGE) {
    return {Category::kUnavailable, "STORE_BUSY",
            cat("the state being read is gone from ", start, "try again")};
  }
  return {Category::kUnavailable, "STORE_REFUSED",
          cat("refused by ", start, "check its quota, its alarms and this node's permissions")};
}

}  // namespace

// A call that shut_down can cancel.
class EtcdClient::Call {
 public:
  explicit Call(EtcdClient& client) : client_(client) {
    // A member without a leader then fails at once, instead of holding the call.
    context.AddMetadata("hasleader", "true");
    const std::lock_guard lock(client_.mutex_);
    client_.calls_.push_back(&context);
    if (client_.stopping_) context.TryCancel();
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    const std::lock_guard lock(client_.mutex_);
    std::erase(client_.calls_, &context);
  }

  grpc::ClientContext context;

 private:
  EtcdClient& client_;
};

Result<std::unique_ptr<EtcdClient>> EtcdClient::create(const Options& options,
                                                       const std::vector<std::string>& members,
                                                       std::string watched) {
  const auto credentials = PUDICA_TRY(credentials_of(options));
  std::unique_ptr<EtcdClient> client(new EtcdClient);
  client->location_ = options.etcd;
  client->watched_ = std::move(watched);
  for (const std::string& member : members) {
    client->channels_.push_back(
        grpc::CreateCustomChannel("dns:///" + member, credentials, channel_arguments()));
  }
  return client;
}

EtcdClient::~EtcdClient() {
  shut_down();
  if (watcher_.joinable()) watcher_.join();
}

void EtcdClient::shut_down() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  for (grpc::ClientContext* call : calls_) call->TryCancel();
  woken_.notify_all();
}

bool EtcdClient::pause(milliseconds duration) {
  std::unique_lock lock(mutex_);
  return !woken_.wait_for(lock, duration, [this] { return stopping_; });
}

Result<etcdserverpb::TxnResponse> EtcdClient::transact(const etcdserverpb::TxnRequest& request) {
  const Clock::time_point deadline = Clock::now() + kAllAttempts;
  milliseconds patience = kFirstAttempt;
  const size_t first = current_;
  for (size_t tries = 0;; ++tries) {
    const size_t member = (first + tries) % channels_.size();
    Call call(*this);
    call.context.set_deadline(std::chrono::system_clock::now() +
                              std::min<Clock::duration>(patience, deadline - Clock::now()));
    etcdserverpb::TxnResponse response;
    const grpc::Status status =
        etcdserverpb::KV::Stub(channels_[member]).Txn(&call.context, request, &response);
    if (status.ok()) {
      if (member != first) current_ = member;
      return response;
    }
    // A slow cluster needs longer attempts, and a dead member shorter ones.
    if (status.error_code() == grpc::DEADLINE_EXCEEDED) patience += patience / 2;
    const bool round_is_over = (tries + 1) % channels_.size() == 0;
    if (!may_pass(status.error_code()) || Clock::now() + kBetweenRounds >= deadline) {
      return error_of(status, location_);
    }
    if (!pause(round_is_over ? kBetweenRounds : milliseconds(0))) {
      return Error{Category::kUnavailable, "STOPPING", "the store is being closed"};
    }
  }
}

void EtcdClient::wait_for_change(milliseconds longest) {
  std::unique_lock lock(mutex_);
  if (!watcher_.joinable()) watcher_ = std::thread([this] { keep_watching(); });
  woken_.wait_for(lock, longest, [this] { return changed_ || stopping_; });
  changed_ = false;
}

void EtcdClient::keep_watching() {
  do {
    Call call(*this);
    watch_until_broken(call.context);
  } while (pause(kBetweenRounds * 5));
}

// A watch only says when to read the head, and its first response is such a cue too. So it needs no
// history, and neither a compaction nor a gap between two watches can hide a change.
void EtcdClient::watch_until_broken(grpc::ClientContext& context) {
  etcdserverpb::Watch::Stub stub(channels_[current_]);
  const auto stream = stub.Watch(&context);
  etcdserverpb::WatchRequest request;
  request.mutable_create()->set_key(watched_);
  etcdserverpb::WatchResponse response;
  for (bool open = stream->Write(request); open && stream->Read(&response);) {
    open = !response.canceled();
    const std::lock_guard lock(mutex_);
    changed_ = changed_ || open;
    woken_.notify_all();
  }
  context.TryCancel();
  static_cast<void>(stream->Finish());
}

}  // namespace pudica::store
