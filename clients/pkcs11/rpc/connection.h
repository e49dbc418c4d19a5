// One HTTP/2 connection that makes unary gRPC calls, one at a time, on the caller's thread.
#pragma once

#include <nghttp2/nghttp2.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "pkcs11/rpc/stream.h"

namespace pudica::pkcs11 {

class Connection {
 public:
  Connection(Stream stream, const client::Endpoint& endpoint);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Calls a method of pudica.v1.Pudica with an encoded message, and returns the encoded answer.
  Result<std::string> call(std::string_view method, std::string_view request,
                           Clock::time_point deadline);

  // Whether the last call ran to its end, well or not, and the daemon will take another.
  [[nodiscard]] bool reusable() const;

 private:
  struct Exchange {
    std::string unsent;
    std::string body;
    std::string http_status;
    std::string status;
    std::string message;
    std::string reason;
    std::string retry_after_ms;
    bool finished = false;
  };
  struct Callbacks;

  Result<> submit(std::string_view method, Clock::time_point deadline);
  Result<> flush(Clock::time_point deadline);
  Result<std::string> outcome();

  Stream stream_;
  std::string scheme_;
  std::string authority_;
  Owned<nghttp2_session, nghttp2_session_del> session_;
  Exchange exchange_;
  std::array<char, 16384> buffer_{};
};

}  // namespace pudica::pkcs11
