#pragma once

#include <memory>

#include "store/core/backend.h"
#include "store/core/options.h"

namespace pudica::store {

// etcd if the options name one, or else SQLite.
Result<std::unique_ptr<Backend>> open_backend(const Options& options);

}  // namespace pudica::store
