// What every call on a completion queue uses.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <functional>
#include <string>
#include <vector>

#include "common/text.h"

namespace pudica::api {

// A queue's tag is the address of one of these.
using Event = std::function<void(bool ok)>;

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
