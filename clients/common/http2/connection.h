// One HTTP/2 connection that makes gRPC calls on the caller's thread. Unlike the gRPC library it
// has no threads, survives a fork, and takes a few microseconds for a call.
#pragma once

#include <nghttp2/nghttp2.h>

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/http2/stream.h"

namespace pudica::client {

// A call of pudica.v1.Pudica. It must stay in place until it has finished or its connection is
// gone.
class Call {
 public:
  [[nodiscard]] bool finished() const { return finished_; }

  // The next encoded answer, if all of it has come.
  std::optional<std::string> take_message();

  // These two are for a call that has finished. The second is for a method with one answer.
  Result<> status() const;
  Result<std::string> only_message();

 private:
  friend class Connection;

  int32_t stream_ = 0;
  std::string unsent_;
  bool sent_last_ = false;
  std::string body_;
  std::string http_status_;
  std::string status_;
  std::string message_;
  std::string reason_;
  std::string retry_after_ms_;
  bool finished_ = false;
};

// After an error of its own, as opposed to a call's status, it is of no more use.
class Connection {
 public:
  Connection(Stream stream, const Endpoint& endpoint);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Makes a call with one encoded message, and returns the encoded answer.
  Result<std::string> call(std::string_view method, std::string_view request,
                           Clock::time_point deadline);

  // Whether the last such call ran to its end, well or not, and the daemon will take another.
  [[nodiscard]] bool reusable() const;

  // For many calls at once. What these three queue leaves with the next exchange().
  Result<> begin(Call& call, std::string_view method, Clock::time_point deadline);
  void send(Call& call, std::string_view message);
  void end_requests(Call& call);

  // Writes what is queued and waits for some bytes. Returns the calls that have finished.
  Result<std::span<Call* const>> exchange(Clock::time_point deadline);

 private:
  struct Callbacks;

  Result<> flush(Clock::time_point deadline);

  Stream stream_;
  std::string scheme_;
  std::string authority_;
  Owned<nghttp2_session, nghttp2_session_del> session_;
  Call single_;
  std::vector<Call*> finished_;
  std::string frames_;  // kept for its capacity
  std::array<char, 16384> buffer_{};
};

}  // namespace pudica::client
