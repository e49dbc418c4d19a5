// The backend for several daemons: each entry is a key in etcd, under one prefix.
#pragma once

#include <memory>

#include "store/core/backend.h"
#include "store/core/options.h"

namespace pudica::store {

// It is a SharedBackend, and connects at its first call.
Result<std::unique_ptr<Backend>> open_etcd_backend(const Options& options);

}  // namespace pudica::store
