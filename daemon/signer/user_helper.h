// The user backend: the engine in this process, on a key thread pinned to each core.
#pragma once

#include <memory>

#include "signer/helper.h"

namespace pudica {

// Starts the threads and runs the engine's self-test on each. `features` are pudica_cpu_features().
// Change the process's user and groups first: the key threads would never answer.
Result<std::unique_ptr<Helper>> open_user_helper(const HelperOptions& options, uint32_t features);

}  // namespace pudica
