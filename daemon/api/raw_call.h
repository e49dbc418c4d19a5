// What every call on a completion queue uses.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "shared/base/text.h"

namespace pudica::api {

// A queue's tag is the address of one of these.
using Event = std::function<void(bool ok)>;

// Every call derives from this. gRPC aborts if one starts anything on a queue that is shut down,
// and even a cancelled call has still to finish.
class LiveCall {
 public:
  LiveCall() { ++count_; }
  LiveCall(const LiveCall&) = delete;
  LiveCall& operator=(const LiveCall&) = delete;
  ~LiveCall() {
    if (--count_ == 0) count_.notify_all();
  }

  static void await_none() {
    while (const int left = count_) count_.wait(left);
  }

 private:
  static inline std::atomic<int> count_ = 0;
};

inline std::string take_bytes(grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  std::string bytes;
  bytes.reserve(buffer.Length());
  if (buffer.Dump(&slices).ok()) {
    for (const grpc::Slice& slice : slices) bytes += as_view(slice.begin(), slice.size());
  }
  buffer.Clear();
  return bytes;
}

inline grpc::ByteBuffer to_buffer(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

}  // namespace pudica::api
