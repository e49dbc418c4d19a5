// The agent's socket, and a thread for each of its connections.
#pragma once

#include <string>

#include "cli/agent/protocol.h"
#include "shared/base/file.h"

namespace pudica::cli::agent {

// Serves this process's user at `path` until `stop` can be read. It then removes the socket, and
// answers the requests that it has begun.
Result<> serve(const std::string& path, Keyring& keyring, const Fd& stop);

}  // namespace pudica::cli::agent
