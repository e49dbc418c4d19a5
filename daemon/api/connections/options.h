#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pudica::api {

// Where the server listens, and the config's [limits].
struct ServerOptions {
  std::string socket;
  std::vector<std::string> listen;  // HOST:PORT, each with mutual TLS
  uint32_t connections = 4096;      // over TCP, and as many again on the socket
  uint32_t connections_per_peer = 2048;
  uint32_t streams = 256;  // calls at once on one connection
  uint32_t idle_seconds = 900;
  uint32_t memory_mib = 200;  // Above it, those who hold most are disconnected.
};

}  // namespace pudica::api
