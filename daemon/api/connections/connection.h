// One client connection, and an estimate of the memory that gRPC holds for it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "shared/base/deadline.h"

namespace pudica::api {

struct Peer {
  std::string name;  // "uid:1000", or an IP address
  std::optional<uint32_t> uid;
  std::string address;  // "HOST:PORT" for TCP, without brackets
  std::string host;     // that HOST alone
};

// Whose allowance a connection counts against.
struct Holder {
  enum class Kind : uint8_t {
    kUnknown,  // A TLS connection, until its first call. They all count as one holder.
    kNoGrant,  // So do these.
    kGranted,
    kOwner,
  };

  Kind kind = Kind::kUnknown;
  std::string name = "(unknown)";
};

// The table's mutex guards it.
struct Connection {
  // As measured with gRPC 1.51, and rounded up.
  static constexpr size_t kLocalBytes = size_t{48} << 10;
  static constexpr size_t kTlsBytes = size_t{128} << 10;
  static constexpr size_t kCallBytes = size_t{24} << 10;
  // So that callers without a grant run out of allowance by calling fast, too.
  static constexpr size_t kRecentCallBytes = size_t{4} << 10;

  // Bytes that have come, and are in no request that we were given: gRPC may still have them all.
  [[nodiscard]] size_t undelivered() const { return received - std::min(received, delivered); }

  [[nodiscard]] size_t weight() const {
    return (peer.uid ? kLocalBytes : kTlsBytes) + calls * kCallBytes + undelivered() + unsent +
           (holder.kind == Holder::Kind::kNoGrant ? recent_requests * kRecentCallBytes : 0);
  }

  void deliver(size_t request) {
    constexpr size_t kFraming = 256;  // More than a call's headers take, once HPACK knows them.
    delivered = std::min(received, delivered + request + request / 128 + kFraming);
  }

  // Whenever no request is awaited, what is left over was framing too.
  void settle() {
    if (awaited == 0) received = delivered = 0;
  }

  Peer peer;
  int descriptor = -1;
  uint64_t cookie = 0;  // The kernel's name for the socket. They ascend, and are never used again.
  Holder holder;
  std::optional<Clock::time_point> closed;
  bool dropped = false;

  size_t calls = 0;
  size_t awaited = 0;  // requests that calls wait for
  size_t received = 0;
  size_t delivered = 0;
  size_t unsent = 0;
  size_t recent_requests = 0;  // in this second
  size_t recent_bytes = 0;     // halved twice a minute

  // Set if it was the client that closed it. It needs no lock.
  std::shared_ptr<std::atomic<bool>> hung_up = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace pudica::api
