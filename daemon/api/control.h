// The control socket: init, unseal, seal, slots and rotation, for the daemon's owner alone.
#pragma once

#include <filesystem>
#include <memory>

#include "common/result.h"
#include "keys/master_key.h"

namespace pudica::api {

// Serves on a thread of its own until it is destroyed.
class ControlServer {
 public:
  // `path` is the gRPC socket's with ".control" appended. A stale socket there is replaced, so
  // open the store first: that is what keeps a second daemon out.
  static Result<std::unique_ptr<ControlServer>> start(const std::filesystem::path& path,
                                                      keys::MasterKey& master_key);
  ~ControlServer();
};

}  // namespace pudica::api
