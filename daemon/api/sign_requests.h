// Reads the requests of Sign, SignBatch and SignStream.
//
// A request mostly differs from the one before only in what is to be signed. So that is left where
// it lies, and protobuf parses the rest only when the thread has not just seen the same.
#pragma once

#include <string_view>
#include <vector>

#include "policy/key_operations.h"

namespace pudica::api {

struct StreamedUse {
  uint64_t tag = 0;
  policy::Use use;
};

// The uses point into `bytes`.
Result<policy::Use> read_sign_request(std::string_view bytes);
Result<std::vector<policy::Use>> read_batch_request(std::string_view bytes);
Result<StreamedUse> read_stream_request(std::string_view bytes);

}  // namespace pudica::api
