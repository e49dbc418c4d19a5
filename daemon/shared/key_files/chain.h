// Picks a key's chain out of the certificates that came with it.
#pragma once

#include <vector>

#include "shared/base/openssl.h"

namespace pudica {

// The first certificate for `key` and its issuers, in that order. Empty if none is for the key.
std::vector<const X509*> find_chain(const std::vector<X509*>& pool, const EVP_PKEY* key);

}  // namespace pudica
