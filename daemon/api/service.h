// Takes each request from the transport to the thread that answers it.
#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "api/endpoint.h"
#include "api/methods.h"
#include "shared/base/work_pool.h"

namespace pudica::api {

// Safe to call from any thread.
class Service {
 public:
  explicit Service(Parts parts);

  // Adds every method of pudica.v1.Pudica.
  void add_to(Endpoints& endpoints);

  // Refuses new requests, and waits for the others' answers, for a while.
  void drain(Clock::duration longest);

 private:
  struct Reply {
    // Given the response's bytes. It does not wait.
    void operator()(Result<std::string> response) const;

    Service& service;
    const Method& method;
    Exchange& exchange;
    Clock::time_point arrival = Clock::now();
  };

  Result<policy::Attempt> admit(const Method& method, const policy::CallerPointer& caller);
  void handle(const Method& method, Exchange& exchange, std::string request);
  Result<> check(const Method& method, const policy::Caller& caller) const;
  void start_uses(const policy::Attempt& attempt, std::string request, const Reply& reply);
  void start_other(Call call, std::string request, const Reply& reply);
  Error refused(const policy::Attempt& attempt, Error error);

  const Parts parts_;
  std::atomic<bool> stopping_{false};
  std::atomic<size_t> unanswered_{0};
  WorkPool lookups_;
  WorkPool changes_;
  WorkPool stops_;
  WorkPool generation_;
  WorkPool upkeep_;
};

}  // namespace pudica::api
