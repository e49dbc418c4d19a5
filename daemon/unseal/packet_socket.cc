#include "unseal/packet_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "shared/base/socket_file.h"
#include "shared/base/text.h"

namespace pudica::unseal {
namespace {

constexpr size_t kMaxPacketSize = size_t{64} * 1024;

struct Envelope {
  explicit Envelope(std::string& bytes) : data{bytes.data(), bytes.size()} {}

  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = CMSG_LEN(sizeof(int))};
};

Fd new_socket() { return Fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)); }

}  // namespace

Result<Fd> listen_for_packets(const std::string& path) {
  const std::string action = cat("cannot listen on ", quote(path));
  struct stat found {};
  if (lstat(path.c_str(), &found) == 0 && S_ISSOCK(found.st_mode)) unlink(path.c_str());
  Fd socket = new_socket();
  // The file takes its mode from the socket, so it is never open to others.
  if (fchmod(socket.get(), 0600) != 0) return system_error(action, errno);
  if (const int cause = attach_socket(socket, bind, path)) return system_error(action, cause);
  if (listen(socket.get(), 16) != 0) return system_error(action, errno);
  return socket;
}

Result<Fd> connect_for_packets(const std::string& path) {
  Fd socket = new_socket();
  const int cause = attach_socket(socket, connect, path);
  if (cause == 0) return socket;
  const std::string failure = system_error(cat("cannot reach ", quote(path)), cause).message;
  if (cause == EACCES) {
    return Error{Category::kPermissionDenied, "NOT_OWNER",
                 cat(failure, "; run this as root or as the daemon's user")};
  }
  return Error{Category::kUnavailable, "UNREACHABLE",
               cat(failure, "; start pudicad, or set PUDICA_ENDPOINT to its socket")};
}

Result<> send_packet(const Fd& socket, std::string_view bytes, const Fd& attached) {
  std::string copy(bytes);
  Envelope envelope(copy);
  if (attached.valid()) {
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    *rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    const int fd = attached.get();
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  } else {
    envelope.header.msg_controllen = 0;
  }
  if (TEMP_FAILURE_RETRY(sendmsg(socket.get(), &envelope.header, MSG_NOSIGNAL)) < 0) {
    return system_error("cannot write to the control socket", errno);
  }
  return {};
}

Result<Packet> receive_packet(const Fd& socket) {
  Packet packet{std::string(kMaxPacketSize, '\0'), Fd()};
  Envelope envelope(packet.bytes);
  const ssize_t size =
      TEMP_FAILURE_RETRY(recvmsg(socket.get(), &envelope.header, MSG_CMSG_CLOEXEC));
  if (size < 0) return system_error("cannot read from the control socket", errno);
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
      rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    packet.attached = Fd(fd);
  }
  if ((envelope.header.msg_flags & MSG_TRUNC) != 0) {
    return system_error("cannot read from the control socket", EMSGSIZE);
  }
  packet.bytes.resize(size);
  return packet;
}

}  // namespace pudica::unseal
