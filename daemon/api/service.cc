#include "api/service.h"

#include <thread>

#include "pudica/v1/operations.pb.h"
#include "shared/base/text.h"
#include "signer/errors.h"

namespace pudica::api {
namespace {

using policy::Attempt;

// A waiting call takes its request's bytes of a lane's capacity, and this much for gRPC's state.
constexpr size_t kCallBytes = 16384;
constexpr size_t kLaneBytes = size_t{32} << 20;
constexpr size_t kWaitingGenerations = 64;

// Twice the longest chain. Only data to sign may be larger.
constexpr size_t kMaxOtherRequest = size_t{128} << 10;

Error overloaded() {
  return {Category::kResourceExhausted, "OVERLOADED",
          "too many of this caller's requests are waiting; retry in 100 ms",
          std::chrono::milliseconds(100)};
}

}  // namespace

Service::Service(Parts parts)
    : parts_(std::move(parts)),
      lookups_("pudica-lookup", 4, kLaneBytes),
      changes_("pudica-change", 2, kLaneBytes),
      stops_("pudica-stop", 1, kLaneBytes),
      generation_("pudica-keygen", 1 + std::thread::hardware_concurrency() / 8,
                  kWaitingGenerations),
      upkeep_("pudica-upkeep", 2, kLaneBytes) {}

void Service::add_to(Endpoints& endpoints) {
  const google::protobuf::ServiceDescriptor& definition =
      *v1::SignRequest::descriptor()->file()->pool()->FindServiceByName("pudica.v1.Pudica");
  for (int index = 0; index < definition.method_count(); ++index) {
    const google::protobuf::MethodDescriptor& declared = *definition.method(index);
    const Method& method = method_named(declared.name());
    const bool streams = declared.client_streaming();
    endpoints[cat("/", definition.full_name(), "/", declared.name())] = {
        .many_requests = streams,
        .many_responses = declared.server_streaming(),
        .is_brief = method.read_uses != nullptr && !streams,
        // Each request is admitted in any case, so most calls need not be asked twice.
        .admit = [this, &method, streams](const policy::CallerPointer& caller) -> Result<> {
          if (streams || !caller->has_grant()) PUDICA_TRY(admit(method, caller));
          return {};
        },
        .handle = std::bind_front(&Service::handle, this, std::cref(method))};
  }
}

Error Service::refused(const Attempt& attempt, Error error) {
  parts_.recorder.refuse(attempt, error);
  return error;
}

Result<> Service::check(const Method& method, const policy::Caller& caller) const {
  PUDICA_TRY(caller.authenticate(unix_seconds()));
  PUDICA_TRY(caller.require_over_some_key(method.roles));
  if (stopping_) return stopping_error();
  if (!method.works_while_sealed) PUDICA_TRY(parts_.store.check_open());
  return method.read_uses != nullptr ? parts_.recorder.audit().writable() : Result<>();
}

Result<Attempt> Service::admit(const Method& method, const policy::CallerPointer& caller) {
  Attempt attempt{method.name, caller};
  const Result<> checked = check(method, *attempt.caller);
  if (!checked.ok()) return refused(attempt, checked.error());
  return attempt;
}

void Service::Reply::operator()(Result<std::string> response) const {
  service.parts_.recorder.metrics().time_request(method.name, Clock::now() - arrival);
  exchange.reply(std::move(response));
  --service.unanswered_;
}

void Service::handle(const Method& method, Exchange& exchange, std::string request) {
  ++unanswered_;
  const Reply reply{*this, method, exchange};
  Result<Attempt> attempt = admit(method, exchange.caller());
  if (attempt.ok()) attempt->connection = exchange.connection();
  if (!attempt.ok()) {
    reply(attempt.error());
  } else if (method.read_uses != nullptr) {
    start_uses(*attempt, std::move(request), reply);
  } else {
    Call call{parts_, *std::move(attempt), exchange.deadline(),
              std::bind_front(&Exchange::send, &exchange), exchange.has_user_agent()};
    start_other(std::move(call), std::move(request), reply);
  }
}

void Service::start_uses(const Attempt& attempt, std::string request, const Reply& reply) {
  Result<UseCall> call = reply.method.read_uses(parts_.protection, request);
  if (!call.ok()) {
    reply(refused(attempt, call.error()));
    return;
  }
  const Deadline deadline = reply.exchange.deadline();
  policy::KeyOperations::Done done = [answer = std::move(call->answer),
                                      reply](const auto& answers) { reply(answer(answers)); };
  if (parts_.operations.is_ready(*attempt.caller, call->uses)) {
    parts_.operations.perform(attempt, call->uses, deadline, std::move(done));
    return;
  }
  // Only the bytes wait, since the uses point into them where they are now.
  const size_t size = kCallBytes + request.size();
  auto perform = [this, &method = reply.method, attempt, bytes = std::move(request), deadline,
                  done] {
    const Result<UseCall> again = method.read_uses(parts_.protection, bytes);
    parts_.operations.perform(attempt, again->uses, deadline, done);
  };
  if (!lookups_.post(attempt.caller->name(), size, std::move(perform))) {
    done(refused(attempt, overloaded()));
  }
}

void Service::start_other(Call call, std::string request, const Reply& reply) {
  const Method& method = reply.method;
  const Attempt attempt = call.attempt;
  if (request.size() > kMaxOtherRequest) {
    reply(refused(attempt, {Category::kInvalidArgument, "TOO_LARGE",
                            cat("a request to ", method.name, " may have ", kMaxOtherRequest,
                                " bytes, not ", request.size())}));
    return;
  }
  const Lane lane = method.lane(request);
  WorkPool& pool = lane == Lane::kLookups   ? lookups_
                   : lane == Lane::kChanges ? changes_
                   : lane == Lane::kStops   ? stops_
                   : lane == Lane::kUpkeep  ? upkeep_
                                            : generation_;
  const size_t size = lane == Lane::kGeneration ? 1 : kCallBytes + request.size();

  auto answer = [this, &method, call = std::move(call), bytes = std::move(request),
                 reply]() mutable {
    const Result<> wanted = call.deadline.check();
    Result<std::string> response = wanted.ok() ? method.answer(call, bytes) : wanted.error();
    response.ok() ? parts_.recorder.count(call.attempt, nullptr)
                  : parts_.recorder.refuse(call.attempt, response.error());
    reply(std::move(response));
  };
  if (!pool.post(attempt.caller->name(), size, std::move(answer))) {
    reply(refused(attempt, overloaded()));
  }
}

void Service::drain(Clock::duration longest) {
  stopping_ = true;
  const Clock::time_point deadline = Clock::now() + longest;
  while (unanswered_ != 0 && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace pudica::api
