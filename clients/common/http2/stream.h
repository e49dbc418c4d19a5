// Bytes to and from a daemon, in the clear over a Unix socket or through TLS.
#pragma once

#include <span>
#include <string_view>

#include "common/http2/credentials.h"
#include "shared/base/deadline.h"
#include "shared/base/file.h"

namespace pudica::client {

// A failure on the way to the daemon that another try may not meet.
Error unreachable(std::string message);

// It raises no SIGPIPE. Destroying it sends nothing, so a forked child can drop its parent's.
class Stream {
 public:
  // A refusal that waiting will not cure, such as a bad certificate, is UNAUTHENTICATED.
  static Result<Stream> open(const Endpoint& endpoint, Credentials& credentials,
                             Clock::time_point deadline);

  Result<> write(std::string_view bytes, Clock::time_point deadline);

  // Waits for at least one byte.
  Result<size_t> read(std::span<char> buffer, Clock::time_point deadline);

 private:
  explicit Stream(Fd socket) : socket_(std::move(socket)) {}

  Result<> start_tls(Ssl ssl, Clock::time_point deadline);
  Result<> send_tls_records(Clock::time_point deadline);
  // Repeats an SSL call until it succeeds, fetching the records that it waits for.
  template <typename Call>
  Result<size_t> drive_tls(const Call& call, Clock::time_point deadline);

  Fd socket_;
  Ssl ssl_;
  bool has_read_ = false;
};

}  // namespace pudica::client
