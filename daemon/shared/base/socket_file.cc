#include "shared/base/socket_file.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "shared/base/text.h"

namespace pudica {
namespace {

Fd new_stream_socket() {
  return Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

// Zero if there is no such file.
ino_t inode_at(const std::string& path) {
  struct stat facts {};
  return lstat(path.c_str(), &facts) == 0 ? facts.st_ino : 0;
}

}  // namespace

SocketFile::SocketFile(Fd socket, std::string path)
    : socket_(std::move(socket)), path_(std::move(path)), inode_(inode_at(path_)) {}

SocketFile::~SocketFile() {
  // Someone may have removed the file, and put a socket of their own there.
  if (socket_.valid() && inode_at(path_) == inode_) unlink(path_.c_str());
}

Result<SocketFile> SocketFile::listen(const std::string& path, mode_t mode) {
  const auto failure = [&](int cause, std::string_view advice = "") {
    Error error = system_error(cat("cannot listen on ", path), cause);
    error.message += advice;
    return error;
  };
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    return failure(ENAMETOOLONG, "; a socket's path has at most 107 bytes");
  }
  path.copy(address.sun_path, path.size());
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);

  struct stat facts {};
  if (lstat(path.c_str(), &facts) == 0) {
    if (!S_ISSOCK(facts.st_mode)) return failure(EEXIST, "; it is no socket, so give another path");
    const Fd probe = new_stream_socket();
    const int cause = connect(probe.get(), generic, sizeof address) == 0 ? 0 : errno;
    if (cause == 0 || cause == EAGAIN || cause == EPROTOTYPE) {
      return failure(EADDRINUSE, "; stop what listens there, or give another path");
    }
    if (cause != ECONNREFUSED) return failure(cause);
    unlink(path.c_str());
  }
  Fd socket = new_stream_socket();
  // The file takes its mode from the socket, so it is never open to others.
  if (!socket.valid() || fchmod(socket.get(), 0600) != 0 ||
      bind(socket.get(), generic, sizeof address) != 0) {
    return failure(errno, errno == ENOENT ? "; make its folder first" : "");
  }
  SocketFile file(std::move(socket), path);
  // The umask has had its say. A link that took the socket's place is not followed.
  if (mode != 0600 && fchmodat(AT_FDCWD, path.c_str(), mode, AT_SYMLINK_NOFOLLOW) != 0) {
    return failure(errno);
  }
  if (::listen(file.fd(), SOMAXCONN) != 0) return failure(errno);
  return file;
}

int attach_socket(const Fd& socket, int (*call)(int, const sockaddr*, socklen_t),
                  const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return ENAMETOOLONG;
  path.copy(address.sun_path, path.size());
  return call(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ? 0 : errno;
}

Result<uid_t> peer_uid(const Fd& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return system_error("cannot tell who has connected", errno);
  }
  return peer.uid;
}

}  // namespace pudica
