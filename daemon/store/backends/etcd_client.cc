#include "store/backends/etcd_client.h"

#include <grpcpp/grpcpp.h>

#include <algorithm>

#include "etcd/v3.grpc.pb.h"
#include "shared/base/deadline.h"
#include "shared/base/text.h"
#include "store/backends/etcd_tls.h"

namespace pudica::store {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstAttempt{1000};
constexpr milliseconds kAllAttempts{8000};
constexpr milliseconds kBetweenRounds{100};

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

// The others come from a request that every member would refuse. A learner takes no calls, which
// newer releases say with FAILED_PRECONDITION.
bool may_pass(grpc::StatusCode code) {
  return code == grpc::UNAVAILABLE || code == grpc::DEADLINE_EXCEEDED || code == grpc::UNKNOWN ||
         code == grpc::CANCELLED || code == grpc::INTERNAL || code == grpc::FAILED_PRECONDITION;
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
  const EtcdTls tls = PUDICA_TRY(read_etcd_tls(options));
  const auto credentials = tls.ca.empty()
                               ? grpc::InsecureChannelCredentials()
                               : grpc::SslCredentials({tls.ca, tls.key, tls.certificate});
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
  etcdserverpb::TxnResponse response;
  PUDICA_TRY(try_members([&](const auto& channel, grpc::ClientContext& context) {
    return etcdserverpb::KV::Stub(channel).Txn(&context, request, &response);
  }));
  return response;
}

Result<etcdserverpb::RangeResponse> EtcdClient::read(const etcdserverpb::RangeRequest& request) {
  etcdserverpb::RangeResponse response;
  PUDICA_TRY(try_members([&](const auto& channel, grpc::ClientContext& context) {
    return etcdserverpb::KV::Stub(channel).Range(&context, request, &response);
  }));
  return response;
}

Result<> EtcdClient::remove(const etcdserverpb::DeleteRangeRequest& request) {
  etcdserverpb::DeleteRangeResponse response;
  return try_members([&](const auto& channel, grpc::ClientContext& context) {
    return etcdserverpb::KV::Stub(channel).DeleteRange(&context, request, &response);
  });
}

Result<> EtcdClient::try_members(const Attempt& attempt) {
  const Clock::time_point deadline = Clock::now() + kAllAttempts;
  milliseconds timeout = kFirstAttempt;
  const size_t first = current_;
  for (size_t tries = 0;; ++tries) {
    const size_t member = (first + tries) % channels_.size();
    Call call(*this);
    call.context.set_deadline(std::chrono::system_clock::now() +
                              std::min<Clock::duration>(timeout, deadline - Clock::now()));
    const grpc::Status status = attempt(channels_[member], call.context);
    if (status.ok()) {
      if (member != first) current_ = member;
      return {};
    }
    // A slow cluster needs longer attempts, and a dead member shorter ones.
    if (status.error_code() == grpc::DEADLINE_EXCEEDED) timeout += timeout / 2;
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
