// libp11 0.4.12, which is OpenSSL's engine on Debian 12, lists all keys to find one, and gives up
// at the first whose type it does not know. So one Ed25519 key would stop nginx from finding any.
#pragma once

#include <vector>

#include "pkcs11/token/token.h"

namespace pudica::pkcs11 {

// If the search is libp11's listing, this leaves only RSA and EC keys in `found`. Later versions
// search by label or ID, and that finds every key.
void spare_libp11(Token& token, const Template& wanted, std::vector<CK_OBJECT_HANDLE>& found);

}  // namespace pudica::pkcs11
