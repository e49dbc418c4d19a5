// RSA's encodings, from RFC 8017. Each encoded block is as long as the modulus.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/result.h"
#include "keys/digest.h"

namespace pudica::keys {

Result<std::string> pad_pkcs1(std::string_view digest_info, size_t modulus_bytes);

Result<std::string> pad_pss(std::string_view digest, const Digest& hash, const Digest& mask_hash,
                            size_t salt_size, size_t modulus_bits);

// Until its verdict, no branch or address depends on `block`, which has at least 2 * hash.size + 2
// bytes. It wipes `block`.
std::optional<std::string> unpad_oaep(std::string& block, std::string_view label_digest,
                                      const Digest& mask_hash);

}  // namespace pudica::keys
