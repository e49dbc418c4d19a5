// The default backend: one table in an SQLite database.
#pragma once

#include <memory>

#include "store/core/backend.h"
#include "store/core/options.h"

namespace pudica::store {

// Takes the database for this process alone.
Result<std::unique_ptr<Backend>> open_sqlite_backend(const Options& options);

}  // namespace pudica::store
