// The transport of the control socket: Unix packets, each with at most one descriptor.
#pragma once

#include <string>
#include <string_view>

#include "shared/base/file.h"

namespace pudica::unseal {

struct Packet {
  std::string bytes;  // empty if the peer has gone
  Fd attached;
};

Result<Fd> listen_for_packets(const std::string& path);  // open to the owner alone
Result<Fd> connect_for_packets(const std::string& path);

Result<> send_packet(const Fd& socket, std::string_view bytes, const Fd& attached = {});
Result<Packet> receive_packet(const Fd& socket);

}  // namespace pudica::unseal
