#include "api/health.h"

#include <mutex>
#include <set>

#include "api/raw_call.h"
#include "health/v1.grpc.pb.h"

namespace pudica::api {
namespace {

using Protocol = grpc::health::v1::Health;
using Response = grpc::health::v1::HealthCheckResponse;

// These calls need no role, so they must cost little.
constexpr size_t kMaxRequestBytes = 1024;
constexpr size_t kMaxWatches = 4096;

bool names_this_server(grpc::ByteBuffer& buffer) {
  grpc::health::v1::HealthCheckRequest request;
  const bool read =
      buffer.Length() <= kMaxRequestBytes && request.ParseFromString(take_bytes(buffer));
  buffer.Clear();
  return read && (request.service().empty() || request.service() == "pudica.v1.Pudica");
}

grpc::ByteBuffer response_of(Response::ServingStatus status) {
  Response response;
  response.set_status(status);
  return to_buffer(response.SerializeAsString());
}

class WatchCall;

}  // namespace

struct Health::Shared {
  [[nodiscard]] Response::ServingStatus status() const {
    return serving && !stopped ? Response::SERVING : Response::NOT_SERVING;
  }

  Protocol::WithRawMethod_Check<Protocol::WithRawMethod_Watch<Protocol::Service>> service;
  std::mutex mutex;  // Also for the state of every watch.
  bool serving = false;
  bool stopped = false;
  std::set<WatchCall*> watches;
};

namespace {

// Each kind of call deletes itself after its last event.
class CheckCall : LiveCall {
 public:
  CheckCall(Health::Shared& health, grpc::ServerCompletionQueue& queue)
      : health_(health), queue_(queue) {
    health.service.RequestCheck(&context_, &request_, &writer_, &queue, &queue, &arrived_);
  }

 private:
  void answer() {
    new CheckCall(health_, queue_);
    if (names_this_server(request_)) {
      const std::lock_guard lock(health_.mutex);
      writer_.Finish(response_of(health_.status()), grpc::Status::OK, &ended_);
    } else {
      writer_.FinishWithError({grpc::NOT_FOUND, "this server has no such service"}, &ended_);
    }
  }

  Health::Shared& health_;
  grpc::ServerCompletionQueue& queue_;
  grpc::ServerContext context_;
  grpc::ByteBuffer request_;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> writer_{&context_};
  Event arrived_ = [this](bool ok) { ok ? answer() : delete this; };
  Event ended_ = [this](bool) { delete this; };
};

// It lasts until the caller or the server's shutdown cancels it.
class WatchCall : LiveCall {
 public:
  WatchCall(Health::Shared& health, grpc::ServerCompletionQueue& queue)
      : health_(health), queue_(queue) {
    context_.AsyncNotifyWhenDone(&ended_);
    health.service.RequestWatch(&context_, &request_, &writer_, &queue, &queue, &arrived_);
  }

  // The caller holds the mutex.
  void send_if_changed() {
    const Response::ServingStatus status = known_ ? health_.status() : Response::SERVICE_UNKNOWN;
    if (writing_ || over_ || status == last_) return;
    last_ = status;
    writing_ = true;
    ++events_left_;
    writer_.Write(response_of(status), &sent_);
  }

 private:
  void begin() {
    new WatchCall(health_, queue_);
    after_event([this] {
      known_ = names_this_server(request_);
      if (health_.watches.size() < kMaxWatches) {
        health_.watches.insert(this);
        return;
      }
      over_ = true;
      ++events_left_;
      writer_.Finish({grpc::RESOURCE_EXHAUSTED, "too many are watching; call Check"}, &ended_);
    });
  }

  void after_event(const std::function<void()>& update) {
    std::unique_lock lock(health_.mutex);
    update();
    send_if_changed();
    if (--events_left_ > 0) return;
    health_.watches.erase(this);
    lock.unlock();
    delete this;
  }

  Health::Shared& health_;
  grpc::ServerCompletionQueue& queue_;
  grpc::ServerContext context_;
  grpc::ByteBuffer request_;
  Response::ServingStatus last_ = Response::UNKNOWN;
  grpc::ServerAsyncWriter<grpc::ByteBuffer> writer_{&context_};
  int events_left_ = 2;  // The arrival and the end; others count from when they start.
  bool writing_ = false;
  bool known_ = false;
  bool over_ = false;
  Event arrived_ = [this](bool ok) { ok ? begin() : delete this; };
  Event sent_ = [this](bool) { after_event([this] { writing_ = false; }); };
  Event ended_ = [this](bool) { after_event([this] { over_ = true; }); };
};

}  // namespace

Health::Health() : shared_(std::make_unique<Shared>()) {}

Health::~Health() = default;

grpc::Service& Health::grpc_service() { return shared_->service; }

void Health::await_calls(grpc::ServerCompletionQueue& queue) {
  new CheckCall(*shared_, queue);
  new WatchCall(*shared_, queue);
}

void Health::set_serving(bool serving) {
  const std::lock_guard lock(shared_->mutex);
  shared_->serving = serving;
  for (WatchCall* watch : shared_->watches) watch->send_if_changed();
}

void Health::stop() {
  {
    const std::lock_guard lock(shared_->mutex);
    shared_->stopped = true;
  }
  set_serving(false);
}

}  // namespace pudica::api
