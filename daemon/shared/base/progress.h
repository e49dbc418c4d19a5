#pragma once

#include <cstdint>
#include <functional>

#include "shared/base/result.h"

namespace pudica {

// Told how much of a long piece of work is done. An error stops the work.
using Progress = std::function<Result<>(uint64_t done, uint64_t total)>;

}  // namespace pudica
