// The control socket: init, unseal, seal, slots and rotation, for root and the daemon's user alone.
#pragma once

#include <atomic>
#include <filesystem>
#include <list>
#include <memory>
#include <thread>

#include "admin/master_key.h"
#include "shared/base/file.h"

namespace pudica::admin {

// Serves on threads of its own until it is destroyed.
class ControlServer {
 public:
  // `path` is the gRPC socket's with ".control" appended. A stale socket there is replaced, so
  // open the store first: that is what keeps a second daemon out.
  static Result<std::unique_ptr<ControlServer>> start(const std::filesystem::path& path,
                                                      MasterKey& master_key);
  ~ControlServer();

 private:
  struct Connection {
    Fd socket;
    std::atomic<bool> finished = false;
    std::jthread thread;
  };

  ControlServer(std::filesystem::path path, Fd listener, MasterKey& master_key);
  void accept_connections();

  const std::filesystem::path path_;
  const Fd listener_;
  MasterKey& master_key_;
  std::atomic<bool> stopping_ = false;
  std::list<Connection> connections_;
  std::thread acceptor_;
};

}  // namespace pudica::admin
