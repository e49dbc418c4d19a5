// RSA's encodings, from RFC 8017. Each encoded block is as long as the modulus.
#pragma once

#include <string>
#include <string_view>

#include "shared/base/result.h"
#include "shared/key_types/digest.h"

namespace pudica::keys {

Result<std::string> pad_pkcs1(std::string_view digest_info, size_t modulus_bytes);

Result<std::string> pad_pss(std::string_view digest, const Digest& hash, const Digest& mask_hash,
                            size_t salt_size, size_t modulus_bits);

// Unmasks a block of at least 2 * label_digest.size() + 2 bytes in place. Returns where its message
// starts, or 0 if the padding is wrong. No branch or address depends on the block.
size_t unmask_oaep(std::string& block, std::string_view label_digest, const Digest& mask_hash);

}  // namespace pudica::keys
