// gRPC says only in its log that it cannot use a certificate, and then fails every handshake.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shared/base/openssl.h"

namespace pudica::policy {

// Shakes hands in memory, with the OpenSSL that gRPC uses. Returns why that failed, if it did.
std::optional<std::string> try_serving(const std::vector<Certificate>& chain, const Pkey& key);

}  // namespace pudica::policy
