#include "api/health.h"

#include <mutex>
#include <set>

#include "api/event.h"
#include "health/v1.grpc.pb.h"

namespace pudica::api {
namespace {

using Request = grpc::health::v1::HealthCheckRequest;
using Response = grpc::health::v1::HealthCheckResponse;

class WatchCall;

}  // namespace

struct Health::Shared {
  [[nodiscard]] Response::ServingStatus status_of(const Request& request) const {
    if (!request.service().empty() && request.service() != "pudica.v1.Pudica") {
      return Response::SERVICE_UNKNOWN;
    }
    return serving && !stopped ? Response::SERVING : Response::NOT_SERVING;
  }

  grpc::health::v1::Health::AsyncService service;
  std::mutex mutex;  // Also for the state of every watch.
  bool serving = false;
  bool stopped = false;
  std::set<WatchCall*> watches;
};

namespace {

// Each kind of call deletes itself after its last event.
class CheckCall {
 public:
  CheckCall(Health::Shared& health, grpc::ServerCompletionQueue& queue)
      : health_(health), queue_(queue) {
    health.service.RequestCheck(&context_, &request_, &writer_, &queue, &queue, &arrived_);
  }

 private:
  void answer() {
    new CheckCall(health_, queue_);
    Response response;
    const std::lock_guard lock(health_.mutex);
    response.set_status(health_.status_of(request_));
    const grpc::Status unknown(grpc::NOT_FOUND, "this server has no such service");
    writer_.Finish(response,
                   response.status() == Response::SERVICE_UNKNOWN ? unknown : grpc::Status::OK,
                   &ended_);
  }

  Health::Shared& health_;
  grpc::ServerCompletionQueue& queue_;
  grpc::ServerContext context_;
  Request request_;
  grpc::ServerAsyncResponseWriter<Response> writer_{&context_};
  Event arrived_ = [this](bool ok) { ok ? answer() : delete this; };
  Event ended_ = [this](bool) { delete this; };
};

// It lasts until the caller or the server's shutdown cancels it.
class WatchCall {
 public:
  WatchCall(Health::Shared& health, grpc::ServerCompletionQueue& queue)
      : health_(health), queue_(queue) {
    context_.AsyncNotifyWhenDone(&ended_);
    health.service.RequestWatch(&context_, &request_, &writer_, &queue, &queue, &arrived_);
  }

  // The caller holds the mutex.
  void send_if_changed() {
    const Response::ServingStatus status = health_.status_of(request_);
    if (writing_ || cancelled_ || status == last_.status()) return;
    last_.set_status(status);
    writing_ = true;
    ++events_left_;
    writer_.Write(last_, &sent_);
  }

 private:
  void begin() {
    new WatchCall(health_, queue_);
    after_event([this] { health_.watches.insert(this); });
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
  Request request_;
  Response last_;
  grpc::ServerAsyncWriter<Response> writer_{&context_};
  int events_left_ = 2;  // The arrival and the end; a write counts from when it starts.
  bool writing_ = false;
  bool cancelled_ = false;
  Event arrived_ = [this](bool ok) { ok ? begin() : delete this; };
  Event sent_ = [this](bool) { after_event([this] { writing_ = false; }); };
  Event ended_ = [this](bool) { after_event([this] { cancelled_ = true; }); };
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
