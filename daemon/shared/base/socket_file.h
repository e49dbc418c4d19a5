// A Unix socket that listens at a path.
#pragma once

#include <sys/socket.h>

#include <string>

#include "shared/base/file.h"

namespace pudica {

// Its file goes with it.
class SocketFile {
 public:
  // It replaces a socket that nothing listens on, and no other file. accept(2) will not block.
  static Result<SocketFile> listen(const std::string& path, mode_t mode = 0600);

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

// `call` is bind or connect. Returns 0 or an errno.
int attach_socket(const Fd& socket, int (*call)(int, const sockaddr*, socklen_t),
                  const std::string& path);

// Of the process at the other end.
Result<uid_t> peer_uid(const Fd& connection);

}  // namespace pudica
