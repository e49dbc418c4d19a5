// The control socket: init, unseal, seal, slots, rotation and reloading, for root and the daemon's
// user alone.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <list>
#include <memory>
#include <thread>
#include <vector>

#include "admin/master_key.h"
#include "shared/base/file.h"

namespace pudica::admin {

// As in control.proto.
struct Setup {
  std::string config_file;
  std::string dev_folder;
  std::vector<std::string> endpoints;
  std::string audit_public_key;
};

// The requests that concern the config.
struct SetupCalls {
  std::function<Setup()> describe;
  std::function<Result<>(uint32_t uid)> reload;
};

// Serves on threads of its own until it is destroyed.
class ControlServer {
 public:
  // `path` is the gRPC socket's with ".control" appended. A stale socket there is replaced, so
  // open the store first: that is what keeps a second daemon out.
  static Result<std::unique_ptr<ControlServer>> start(const std::filesystem::path& path,
                                                      MasterKey& master_key, SetupCalls setup);
  ~ControlServer();

 private:
  struct Connection {
    Fd socket;
    std::atomic<bool> finished = false;
    std::jthread thread;
  };

  ControlServer(std::filesystem::path path, Fd listener, MasterKey& master_key, SetupCalls setup);
  void accept_connections();

  const std::filesystem::path path_;
  const Fd listener_;
  MasterKey& master_key_;
  const SetupCalls setup_;
  std::atomic<bool> stopping_ = false;
  std::list<Connection> connections_;
  std::thread acceptor_;
};

}  // namespace pudica::admin
