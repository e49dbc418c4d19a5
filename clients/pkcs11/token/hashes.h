// The standard's names for the hash functions.
#pragma once

#include <array>

#include "pkcs11/token/cryptoki.h"
#include "shared/key_types/digest.h"

namespace pudica::pkcs11 {

struct HashNames {
  Hash hash;
  CK_MECHANISM_TYPE mechanism;
  CK_RSA_PKCS_MGF_TYPE mgf1;
};

inline constexpr std::array kHashes = std::to_array<HashNames>({
    {Hash::kSha1, CKM_SHA_1, CKG_MGF1_SHA1},
    {Hash::kSha224, CKM_SHA224, CKG_MGF1_SHA224},
    {Hash::kSha256, CKM_SHA256, CKG_MGF1_SHA256},
    {Hash::kSha384, CKM_SHA384, CKG_MGF1_SHA384},
    {Hash::kSha512, CKM_SHA512, CKG_MGF1_SHA512},
});

}  // namespace pudica::pkcs11
