// What PKCS#1 v1.5 may pad as it is, without the signer becoming an oracle for raw RSA.
#pragma once

#include <string_view>

#include "shared/key_types/key_type.h"

namespace pudica::keys {

// Takes up to 64 bytes of any kind, or the DER of a DigestInfo whose digest suits a known hash.
// Either way the caller chooses no more than 64 bytes of the number that is signed.
Result<> check_digest_info(const PublicKey& key, std::string_view input);

}  // namespace pudica::keys
