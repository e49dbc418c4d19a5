// A whole daemon in this process, on its two Unix sockets. It has the fixture's store in memory,
// and the simulated module for its helper.
#pragma once

#include <memory>
#include <string>

#include "memory_store.h"
#include "shared/base/file.h"

namespace pudica {
class Node;
}

namespace pudica::fuzz {

class WholeDaemon {
 public:
  // Unsealed. If the last input changed its store or sealed it, it is started afresh first.
  static WholeDaemon& get();
  ~WholeDaemon();

  // Makes the store as it is now the one that every input meets.
  void keep_store() { first_disk_ = disk(); }

  [[nodiscard]] std::string socket() const { return in_folder("socket"); }
  // It changes when connections to the socket are lost.
  [[nodiscard]] size_t starts() const { return starts_; }

 private:
  WholeDaemon();
  void start();
  // By way of a descriptor, since a socket's path must be short.
  [[nodiscard]] std::string in_folder(std::string_view name) const;

  std::string folder_path_;
  Fd folder_;
  Disk first_disk_;
  std::unique_ptr<Node> node_;
  size_t starts_ = 0;
};

}  // namespace pudica::fuzz
