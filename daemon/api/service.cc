#include "api/service.h"

#include <thread>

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

Service::Service(policy::CallerResolver& resolver, Parts parts)
    : resolver_(resolver),
      parts_(std::move(parts)),
      lookups_("pudica-lookup", 4, kLaneBytes),
      changes_("pudica-change", 2, kLaneBytes),
      generation_("pudica-keygen", 1 + std::thread::hardware_concurrency() / 8,
                  kWaitingGenerations),
      upkeep_("pudica-upkeep", 2, kLaneBytes) {}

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

Result<Attempt> Service::admit(const Method& method, const policy::Credential& credential) {
  Attempt attempt{method.name, resolver_.identify(credential)};
  const Result<> checked = check(method, *attempt.caller);
  if (!checked.ok()) return refused(attempt, checked.error());
  return attempt;
}

void Service::handle(const Method& method, const policy::Credential& credential,
                     std::string request, const Deadline& deadline, Reply reply, Send send) {
  ++unanswered_;
  Reply timed = [this, &method, arrival = Clock::now(),
                 reply = std::move(reply)](Result<std::string> response) {
    parts_.recorder.metrics().time_request(method.name, Clock::now() - arrival);
    reply(std::move(response));
    --unanswered_;
  };
  Result<Attempt> attempt = admit(method, credential);
  if (!attempt.ok()) {
    timed(attempt.error());
  } else if (method.read_uses != nullptr) {
    start_uses(method, *attempt, request, deadline, std::move(timed));
  } else {
    start_other(method, *attempt, std::move(request), deadline, timed, std::move(send));
  }
}

void Service::start_uses(const Method& method, const Attempt& attempt, std::string_view request,
                         const Deadline& deadline, Reply reply) {
  Result<UseCall> call = method.read_uses(parts_.protection, request);
  if (!call.ok()) {
    reply(refused(attempt, call.error()));
    return;
  }
  policy::KeyOperations::Done done = [answer = std::move(call->answer), reply = std::move(reply)](
                                         Result<std::vector<policy::Answer>> answers) {
    reply(answer(std::move(answers)));
  };
  if (parts_.operations.is_ready(*attempt.caller, call->uses)) {
    parts_.operations.perform(attempt, call->uses, deadline, std::move(done));
    return;
  }
  const size_t size = kCallBytes + request.size() + call->uses.size() * 2 * sizeof(policy::Use);
  auto perform = [this, attempt, waiting = *std::move(call), deadline, done] {
    parts_.operations.perform(attempt, waiting.uses, deadline, done);
  };
  if (!lookups_.post(attempt.caller->name(), size, std::move(perform))) {
    done(refused(attempt, overloaded()));
  }
}

void Service::start_other(const Method& method, const Attempt& attempt, std::string request,
                          const Deadline& deadline, const Reply& reply, Send send) {
  if (request.size() > kMaxOtherRequest) {
    reply(refused(attempt, {Category::kInvalidArgument, "TOO_LARGE",
                            cat("a request to ", method.name, " may have ", kMaxOtherRequest,
                                " bytes, not ", request.size())}));
    return;
  }
  const Lane lane = method.lane(request);
  WorkPool& pool = lane == Lane::kLookups   ? lookups_
                   : lane == Lane::kChanges ? changes_
                   : lane == Lane::kUpkeep  ? upkeep_
                                            : generation_;
  const size_t size = lane == Lane::kGeneration ? 1 : kCallBytes + request.size();

  auto answer = [this, &method, call = Call{parts_, attempt, deadline, std::move(send)},
                 bytes = std::move(request), reply]() mutable {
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
