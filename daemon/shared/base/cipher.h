// HKDF, AES-256-GCM and X25519, from which slots and backups are made. Whatever may be secret is
// written where the caller says.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "shared/base/result.h"

namespace pudica {

inline constexpr size_t kCipherKeySize = 32;  // for AES-256 and X25519 alike
inline constexpr size_t kGcmTagSize = 16;

// HKDF-SHA-256.
Result<> hkdf(std::string_view key, std::string_view salt, std::string_view info,
              std::span<uint8_t> out);

struct GcmKey {
  std::string_view key;
  uint64_t nonce = 0;  // Little-endian, followed by four zero bytes. Never twice with one key.
  std::string_view associated;
};

// Returns the ciphertext followed by the tag.
Result<std::string> gcm_encrypt(const GcmKey& key, std::string_view plaintext);

// False unless `box` is authentic and kGcmTagSize longer than `plaintext`.
[[nodiscard]] bool gcm_decrypt(const GcmKey& key, std::string_view box,
                               std::span<uint8_t> plaintext);

Result<std::string> x25519_public_key(std::string_view private_key);

// Writes kCipherKeySize bytes. False if `public_key` is malformed or of low order.
[[nodiscard]] bool x25519(std::string_view private_key, std::string_view public_key,
                          std::span<uint8_t> shared);

}  // namespace pudica
