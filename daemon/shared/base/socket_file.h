// A Unix socket that listens at a path.
#pragma once

#include <string>

#include "shared/base/file.h"

namespace pudica {

// Its file has the mode 0600, and goes with it.
class SocketFile {
 public:
  // It replaces a socket that nothing listens on, and no other file. accept(2) will not block.
  static Result<SocketFile> listen(const std::string& path);

  SocketFile(SocketFile&&) = default;
  ~SocketFile();

  [[nodiscard]] int fd() const { return socket_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  SocketFile(Fd socket, std::string path);

  Fd socket_;
  std::string path_;
  ino_t inode_;
};

// Of the process that connected.
Result<uid_t> peer_uid(const Fd& connection);

}  // namespace pudica
