// What answers one gRPC method, and what it sees of a call. Messages pass as bytes.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "policy/caller.h"
#include "shared/base/deadline.h"

namespace pudica::api {

// It lasts until each of its requests has had its reply.
class Exchange {
 public:
  // As of the latest request. These three are for the thread that was given the request.
  [[nodiscard]] virtual const policy::CallerPointer& caller() const = 0;
  [[nodiscard]] virtual Deadline deadline() const = 0;
  // Called on that thread if the caller goes away before the reply.
  virtual void on_cancel(std::function<void()> cancelled) = 0;
  [[nodiscard]] virtual keys::HangUp connection() const = 0;
  [[nodiscard]] virtual bool has_user_agent() const = 0;

  // Once for each request, on any thread. An error ends the call.
  virtual void reply(Result<std::string> response) = 0;
  // Responses ahead of the reply. push() never waits; send() waits until its bytes have gone.
  virtual void push(const std::string& response) = 0;
  virtual Result<> send(const std::string& response) = 0;

 protected:
  ~Exchange() = default;
};

struct Endpoint {
  bool many_requests = false;
  bool many_responses = false;
  // Its one request is mostly answered before its caller could cancel it.
  bool is_brief = false;
  // Asked as soon as the headers have come, so that nothing is read for a caller who is refused.
  std::function<Result<>(const policy::CallerPointer&)> admit;
  // It must not wait.
  std::function<void(Exchange&, std::string request)> handle;
};

// By path: "/pudica.v1.Pudica/Sign".
using Endpoints = std::map<std::string, Endpoint, std::less<>>;

}  // namespace pudica::api
