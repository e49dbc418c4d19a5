// Makes a process fit to hold plaintext for a moment.
#pragma once

#include <functional>

#include "shared/base/result.h"

namespace pudica {

// Runs `work` with core dumps and tracing off, its stack locked, and all of OpenSSL's allocations
// in Secrets; then wipes the stack and the vector registers. It warns on standard error if some of
// that memory could have gone to swap. Call it once, on the main thread, before any use of OpenSSL.
Result<> run_protected(const std::function<Result<>()>& work);

}  // namespace pudica
