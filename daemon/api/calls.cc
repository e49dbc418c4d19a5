#include "api/calls.h"

#include <grpcpp/alarm.h>
#include <grpcpp/grpcpp.h>

#include <deque>
#include <future>

#include "api/raw_call.h"
#include "pudica/v1/pudica.grpc.pb.h"
#include "shared/base/text.h"

namespace pudica::api {
namespace {

using grpc::ByteBuffer;
using WallClock = std::chrono::system_clock;

const google::protobuf::ServiceDescriptor& definition() {
  return *v1::SignRequest::descriptor()->file()->pool()->FindServiceByName(
      v1::Pudica::service_full_name());
}

// Every method takes and gives bytes, so that one kind of call serves them all.
class RawService : public v1::Pudica::Service {
 public:
  RawService() {
    for (int index = 0; index < definition().method_count(); ++index) MarkMethodRaw(index);
  }
  using grpc::Service::RequestAsyncBidiStreaming;
  using grpc::Service::RequestAsyncServerStreaming;
  using grpc::Service::RequestAsyncUnary;
};

}  // namespace

struct Calls::Shared {
  api::Service& service;
  const Connections& connections;
  std::chrono::seconds stream_idle_limit;
  RawService raw;
};

namespace {

// One method on one queue.
struct Route {
  Calls::Shared& shared;
  grpc::ServerCompletionQueue& queue;
  int index;
  const Method& method;
};

// What unary calls and streams have in common.
class CallBase : LiveCall {
 protected:
  explicit CallBase(const Route& route) : route_(route) {}

  // The views last as long as the call.
  policy::Credential credential() {
    const std::string peer = context_.peer();
    if (peer.starts_with("fd:")) {
      const auto descriptor = parse_number(std::string_view(peer).substr(3));
      if (descriptor) return {route_.shared.connections.uid_of(static_cast<int>(*descriptor))};
    }
    const auto first = [auth = context_.auth_context()](const char* name) {
      const auto values = auth ? auth->FindPropertyValues(name) : std::vector<grpc::string_ref>();
      return values.empty() ? std::string_view() : as_view(values[0].data(), values[0].size());
    };
    return {std::nullopt, first("x509_pem_cert"), first("x509_pem_cert_chain")};
  }

  Deadline deadline() const {
    const auto left = context_.deadline() - WallClock::now();
    const bool has_deadline = left < std::chrono::hours(24 * 365);
    return {has_deadline ? Clock::now() + left : Clock::time_point::max(), cancelled_};
  }

  grpc::Status status_of(const Error& error) {
    context_.AddTrailingMetadata("pudica-reason", error.reason);
    if (error.retry_after.count() != 0) {
      context_.AddTrailingMetadata("pudica-retry-after-ms", cat(error.retry_after.count()));
    }
    return {static_cast<grpc::StatusCode>(error.category), printable(error.message)};
  }

  const Route& route_;
  grpc::ServerContext context_;
  ByteBuffer request_;
  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>(false);
};

// A call of one request. It deletes itself after its last event.
class SingleRequestCall : protected CallBase {
 protected:
  explicit SingleRequestCall(const Route& route) : CallBase(route) {
    context_.AsyncNotifyWhenDone(&ended_);
  }
  virtual ~SingleRequestCall() = default;

  virtual void await_next() = 0;
  virtual void reply(const Result<std::string>& response) = 0;
  virtual Send sender() { return {}; }

  Event arrived_ = [this](bool ok) { arrive(ok); };
  Event replied_ = [this](bool) { count_event(); };

 private:
  void arrive(bool ok) {
    if (!ok) {
      delete this;  // The server is shutting down, and the other events will not come.
      return;
    }
    await_next();
    route_.shared.service.handle(
        route_.method, credential(), take_bytes(request_), deadline(),
        [this](const Result<std::string>& response) { reply(response); }, sender());
    count_event();
  }

  void count_event() {
    if (--events_left_ == 0) delete this;
  }

  int events_left_ = 3;
  Event ended_ = [this](bool) {
    *cancelled_ = context_.IsCancelled();
    count_event();
  };
};

class UnaryCall : SingleRequestCall {
 public:
  explicit UnaryCall(const Route& route) : SingleRequestCall(route) {
    route.shared.raw.RequestAsyncUnary(route.index, &context_, &request_, &writer_, &route.queue,
                                       &route.queue, &arrived_);
  }

 private:
  void await_next() override { new UnaryCall(route_); }

  void reply(const Result<std::string>& response) override {
    if (response.ok()) {
      writer_.Finish(to_buffer(*response), grpc::Status::OK, &replied_);
    } else {
      writer_.FinishWithError(status_of(response.error()), &replied_);
    }
  }

  grpc::ServerAsyncResponseWriter<ByteBuffer> writer_{&context_};
};

// Streams its responses at the pace of the caller, and drops one who stops reading.
class DownloadCall : SingleRequestCall {
 public:
  explicit DownloadCall(const Route& route) : SingleRequestCall(route) {
    route.shared.raw.RequestAsyncServerStreaming(route.index, &context_, &request_, &writer_,
                                                 &route.queue, &route.queue, &arrived_);
  }

 private:
  void await_next() override { new DownloadCall(route_); }

  Send sender() override {
    return [this](const std::string& response) -> Result<> {
      std::future<bool> sent = (outcome_ = std::promise<bool>()).get_future();
      writer_.Write(to_buffer(response), &sent_);
      if (sent.wait_for(route_.shared.stream_idle_limit) == std::future_status::timeout) {
        context_.TryCancel();
      }
      if (sent.get()) return {};
      return Error{Category::kCancelled, "CANCELLED", "the caller stopped reading"};
    };
  }

  void reply(const Result<std::string>& response) override {
    if (response.ok()) {
      writer_.WriteAndFinish(to_buffer(*response), {}, grpc::Status::OK, &replied_);
    } else {
      writer_.Finish(status_of(response.error()), &replied_);
    }
  }

  grpc::ServerAsyncWriter<ByteBuffer> writer_{&context_};
  std::promise<bool> outcome_;
  Event sent_ = [this](bool ok) { std::exchange(outcome_, {}).set_value(ok); };
};

// Reads, answers and writes at once, as far as gRPC allows: one read and one write at a time.
// It deletes itself after its last event.
class StreamCall : CallBase {
 public:
  explicit StreamCall(const Route& route) : CallBase(route) {
    context_.AsyncNotifyWhenDone(&ended_);
    route.shared.raw.RequestAsyncBidiStreaming(route.index, &context_, &stream_, &route.queue,
                                               &route.queue, &arrived_);
  }

 private:
  static constexpr size_t kReadAhead = 64;

  void arrive(bool ok) {
    if (!ok) {
      delete this;
      return;
    }
    new StreamCall(route_);
    credential_ = credential();
    const auto admitted = route_.shared.service.admit(route_.method, credential_);
    after_event([&] {
      open_ = true;
      if (!admitted.ok()) failure_ = admitted.error();
      watch_for_idleness();
    });
  }

  void receive(bool ok) {
    if (ok) {
      std::unique_lock lock(mutex_);
      ++unanswered_;
      active_ = Clock::now();
      lock.unlock();
      route_.shared.service.handle(route_.method, credential_, take_bytes(request_), deadline(),
                                   [this](const Result<std::string>& answer) { reply(answer); });
    }
    after_event([&] {
      reading_ = false;
      read_all_ = !ok;
    });
  }

  // On any thread. An error is one that ends the stream; those of single items are in the bytes.
  void reply(const Result<std::string>& answer) {
    const std::lock_guard lock(mutex_);
    --unanswered_;
    if (answer.ok()) {
      unsent_.push_back(to_buffer(*answer));
    } else {
      failure_ = answer.error();
    }
    advance();
  }

  void watch_for_idleness() {
    const auto left = active_ + route_.shared.stream_idle_limit - Clock::now();
    if (finishing_) return;
    if (left <= Clock::duration::zero() && unanswered_ == 0) {
      context_.TryCancel();
      return;
    }
    ++events_left_;
    alarm_.Set(&route_.queue,
               WallClock::now() + std::max<Clock::duration>(left, std::chrono::seconds(1)), &rang_);
  }

  // Starts whatever can be started.
  void advance() {
    if (!open_ || finishing_) return;
    const bool wants_more = !read_all_ && !failure_;
    if (wants_more && !reading_ && unanswered_ + unsent_.size() < kReadAhead) {
      reading_ = true;
      ++events_left_;
      stream_.Read(&request_, &received_);
    }
    if (!writing_ && !unsent_.empty()) {
      writing_ = true;
      ++events_left_;
      stream_.Write(unsent_.front(), &sent_);
    }
    if (!wants_more && !reading_ && unanswered_ == 0 && unsent_.empty()) {
      finishing_ = true;
      alarm_.Cancel();
      stream_.Finish(failure_ ? status_of(*failure_) : grpc::Status::OK, &finished_);
    }
  }

  void after_event(const std::function<void()>& update) {
    std::unique_lock lock(mutex_);
    update();
    advance();
    const bool last = --events_left_ == 0;
    lock.unlock();
    if (last) delete this;
  }

  grpc::ServerAsyncReaderWriter<ByteBuffer, ByteBuffer> stream_{&context_};
  policy::Credential credential_;
  grpc::Alarm alarm_;
  std::mutex mutex_;
  int events_left_ = 3;  // The arrival, the finish and the end; others count from when they start.
  bool open_ = false;
  bool reading_ = false;
  bool read_all_ = false;
  bool writing_ = false;
  bool finishing_ = false;
  std::optional<Error> failure_;
  size_t unanswered_ = 0;
  std::deque<ByteBuffer> unsent_;
  Clock::time_point active_;

  Event arrived_ = [this](bool ok) {
    active_ = Clock::now();
    arrive(ok);
  };
  Event received_ = [this](bool ok) { receive(ok); };
  Event sent_ = [this](bool) {
    after_event([this] {
      writing_ = false;
      unsent_.pop_front();
    });
  };
  Event rang_ = [this](bool) { after_event([this] { watch_for_idleness(); }); };
  Event finished_ = [this](bool) { after_event([] {}); };
  Event ended_ = [this](bool) { after_event([this] { *cancelled_ = context_.IsCancelled(); }); };
};

}  // namespace

Calls::Calls(Service& service, const Connections& connections,
             std::chrono::seconds stream_idle_limit)
    : shared_(std::make_unique<Shared>(service, connections, stream_idle_limit)) {}

Calls::~Calls() = default;

grpc::Service& Calls::grpc_service() { return shared_->raw; }

void Calls::serve(grpc::ServerCompletionQueue& queue, const std::function<void()>& ready) {
  std::deque<Route> routes;
  for (int index = 0; index < definition().method_count(); ++index) {
    const google::protobuf::MethodDescriptor& declared = *definition().method(index);
    const Method* method = find_method(declared.name());
    GPR_ASSERT(method != nullptr);
    routes.push_back({*shared_, queue, index, *method});
    if (declared.client_streaming()) {
      new StreamCall(routes.back());
    } else if (declared.server_streaming()) {
      new DownloadCall(routes.back());
    } else {
      new UnaryCall(routes.back());
    }
  }
  ready();
  void* tag = nullptr;
  bool ok = false;
  while (queue.Next(&tag, &ok)) {
    const Event event = *static_cast<Event*>(tag);  // A copy, because it may delete its owner.
    event(ok);
  }
}

}  // namespace pudica::api
