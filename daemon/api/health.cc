#include "api/health.h"

#include "health/v1.pb.h"

namespace pudica::api {
namespace {

using HealthResponse = grpc::health::v1::HealthCheckResponse;

// These calls need no role, so they must cost little.
constexpr size_t kMaxHealthRequest = 1024;
constexpr size_t kMaxWatches = 4096;  // of one caller

bool names_this_server(std::string_view bytes) {
  grpc::health::v1::HealthCheckRequest request;
  return bytes.size() <= kMaxHealthRequest &&
         request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) &&
         (request.service().empty() || request.service() == "pudica.v1.Pudica");
}

std::string health_response(HealthResponse::ServingStatus status) {
  HealthResponse response;
  response.set_status(status);
  return response.SerializeAsString();
}

std::string health_response(bool serving) {
  return health_response(serving ? HealthResponse::SERVING : HealthResponse::NOT_SERVING);
}

}  // namespace

void Health::add_to(Endpoints& endpoints) {
  endpoints["/grpc.health.v1.Health/Check"] = {.handle = std::bind_front(&Health::check, this)};
  endpoints["/grpc.health.v1.Health/Watch"] = {.many_responses = true,
                                               .handle = std::bind_front(&Health::watch, this)};
}

void Health::check(Exchange& exchange, std::string_view request) {
  if (!names_this_server(request)) {
    exchange.reply(Error{Category::kNotFound, "", "this server has no such service"});
    return;
  }
  const std::lock_guard lock(mutex_);
  exchange.reply(health_response(serving_));
}

// It lasts until the caller or the server's shutdown cancels it.
void Health::watch(Exchange& exchange, std::string_view request) {
  const std::lock_guard lock(mutex_);
  const std::string& caller = exchange.caller()->name();
  if (watches_[caller] == kMaxWatches) {
    exchange.reply(Error{Category::kResourceExhausted, "", "too many are watching; call Check"});
    return;
  }
  ++watches_[caller];
  const bool known = names_this_server(request);
  if (known) watchers_.insert(&exchange);
  exchange.push(known ? health_response(serving_)
                      : health_response(HealthResponse::SERVICE_UNKNOWN));
  exchange.on_cancel([this, &exchange, caller] {
    const std::lock_guard relock(mutex_);
    if (--watches_[caller] == 0) watches_.erase(caller);
    watchers_.erase(&exchange);
    exchange.reply(Error{Category::kCancelled, "", ""});
  });
}

void Health::set_serving(bool serving) {
  const std::lock_guard lock(mutex_);
  serving &= !stopped_;
  if (std::exchange(serving_, serving) == serving) return;
  for (Exchange* watcher : watchers_) watcher->push(health_response(serving_));
}

void Health::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  set_serving(false);
}

}  // namespace pudica::api
