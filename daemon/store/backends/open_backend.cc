#include "store/backends/open_backend.h"

#include "store/backends/etcd_backend.h"
#include "store/backends/sqlite_backend.h"

namespace pudica::store {

Result<std::unique_ptr<Backend>> open_backend(const Options& options) {
  return options.etcd.empty() ? open_sqlite_backend(options) : open_etcd_backend(options);
}

}  // namespace pudica::store
