// Takes each request from the transport to the thread that answers it.
#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "api/methods.h"
#include "policy/caller_resolver.h"
#include "shared/base/work_pool.h"

namespace pudica::api {

// Safe to call from any thread.
class Service {
 public:
  // Given the response's bytes. It must not wait.
  using Reply = std::function<void(Result<std::string>)>;

  Service(policy::CallerResolver& resolver, Parts parts);

  // Whether this caller may call the method at all, just now. A refusal is logged and counted.
  Result<policy::Attempt> admit(const Method& method, const policy::Credential& credential);

  // Admits and answers a call or a stream's message. It never waits, and calls `reply` once, on any
  // thread and perhaps before it returns.
  void handle(const Method& method, const policy::Credential& credential, std::string request,
              const Deadline& deadline, Reply reply, Send send = {});

  // Refuses new requests, and waits for the others' answers, for a while.
  void drain(Clock::duration longest);

 private:
  Result<> check(const Method& method, const policy::Caller& caller) const;
  void start_uses(const Method& method, const policy::Attempt& attempt, std::string_view request,
                  const Deadline& deadline, Reply reply);
  void start_other(const Method& method, const policy::Attempt& attempt, std::string request,
                   const Deadline& deadline, const Reply& reply, Send send);
  Error refused(const policy::Attempt& attempt, Error error);

  policy::CallerResolver& resolver_;
  const Parts parts_;
  std::atomic<bool> stopping_{false};
  std::atomic<size_t> unanswered_{0};
  WorkPool lookups_;
  WorkPool changes_;
  WorkPool generation_;
  WorkPool upkeep_;
};

}  // namespace pudica::api
