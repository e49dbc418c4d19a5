// What a remote client needs, in a folder that can be copied anywhere:
// client.toml, ca.pem, client.pem and client.key.
#pragma once

#include <string>

#include "cli/ca/authority.h"
#include "cli/tls/local_daemon.h"

namespace pudica::cli::tls {

// Certifies `client`. It refuses a folder with files of anyone else's, and keeps an edited
// client.toml. `address` is the daemon's HOST:PORT, or empty to work that out from [tls].
Result<ca::Issued> write_client_folder(const std::string& folder, const LocalDaemon& daemon,
                                       ca::Authority& authority, const ca::Holder& client,
                                       const std::string& address, int days);

}  // namespace pudica::cli::tls
