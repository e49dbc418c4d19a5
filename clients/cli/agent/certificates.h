// OpenSSH's certificates (PROTOCOL.certkeys), and the files that they are kept in.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"

namespace pudica::cli::agent {

struct SshCertificate {
  std::string blob;
  std::string key;  // the blob of the public key that it certifies
  uint64_t valid_before = 0;
};

// nullopt unless it is a whole certificate, for a type of key that Pudica has. Its signature is for
// a server to check.
std::optional<SshCertificate> parse_certificate(std::string_view blob);

// One from each line that has one. Fails if none has.
Result<std::vector<SshCertificate>> read_certificates(const std::string& path);

// The files named *-cert.pub, as ssh-keygen names them, in order.
Result<std::vector<std::string>> certificate_files_in(const std::string& folder);

}  // namespace pudica::cli::agent
