// Keeps the daemons busy with one request. It does without the gRPC library, whose client would
// take more time than the daemon that is being measured.
#pragma once

#include "cli/bench/tally.h"
#include "common/client_config.h"

namespace pudica::v1 {
class SignRequest;
}

namespace pudica::cli {

struct LoadOptions {
  double seconds = 5;
  uint32_t concurrency = 16;
  uint32_t batch = 1;
  bool stream = false;
};

void put_answering_endpoint_first(client::Config& config);

// Calls are spread over the endpoints, and a stream begins at the first.
Tally sign_for_a_while(const client::Config& config, const v1::SignRequest& request,
                       const LoadOptions& options);

}  // namespace pudica::cli
