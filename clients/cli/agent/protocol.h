// The messages of an SSH agent (draft-ietf-sshm-ssh-agent), without the length before each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"
#include "shared/key_types/digest.h"

namespace pudica::cli::agent {

// OpenSSH's clients take no more than these.
inline constexpr size_t kMaxMessageSize = size_t{256} * 1024;
inline constexpr size_t kMaxIdentities = 2048;

inline constexpr std::string_view kFailure = "\x05";

struct Identity {
  std::string blob;  // of a public key or a certificate
  std::string comment;
};

class Keyring {
 public:
  virtual ~Keyring() = default;

  virtual Result<std::vector<Identity>> identities() = 0;
  // `key` is a public key's blob. The signature is as the API gives it by default.
  virtual Result<std::string> sign(const std::string& key, Hash hash, std::string_view data) = 0;
};

// An error is for the log: the protocol can tell its client only kFailure.
Result<std::string> answer(std::string_view request, Keyring& keyring);

}  // namespace pudica::cli::agent
