// What a remote client needs, in a folder that can be copied anywhere:
// client.toml, ca.pem, client.pem and client.key.
#pragma once

#include <string>

#include "cli/ca/authority.h"
#include "cli/tls/local_daemon.h"

namespace pudica::cli::tls {

// The text of client.toml. `address` is HOST:PORT, or empty to work it out from [tls].
Result<std::string> client_settings(const LocalDaemon& daemon, const ca::Authority& authority,
                                    const std::string& address);

// Certifies `client`. It refuses a folder with files of anyone else's, and keeps an edited
// client.toml.
Result<ca::Issued> write_client_folder(const std::string& folder, const std::string& settings,
                                       ca::Authority& authority, const ca::Holder& client,
                                       int days);

}  // namespace pudica::cli::tls
