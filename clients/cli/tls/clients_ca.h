// The CA whose clients the daemon believes, be it from `tls setup` or from `ca init`.
#pragma once

#include <string>

#include "cli/ca/authority.h"
#include "cli/tls/local_daemon.h"

namespace pudica::cli::tls {

// check_only_root_controls, for every folder in which a CA writes.
Result<> check_ca_folder(const std::string& folder);

Result<ca::Authority> open_clients_ca(const LocalDaemon& daemon);

// It fails if another holder has the client's files or would get its grant.
Result<> check_name_is_free(const ca::Authority& authority, const ca::Holder& client);

// Revokes every client's certificate with that name or identity. Returns how many were not revoked
// already.
Result<size_t> revoke_certificates(const LocalDaemon& daemon, const ca::Holder& client);

}  // namespace pudica::cli::tls
