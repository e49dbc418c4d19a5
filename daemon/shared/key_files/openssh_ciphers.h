// The ciphers with which ssh-keygen encrypts a private key.
#pragma once

#include <optional>
#include <string_view>

#include "shared/base/result.h"
#include "shared/secrets/secret.h"

namespace pudica::ssh {

struct Cipher {
  std::string_view name;
  const char* openssl_name;
  size_t key_size;  // with the IV, which follows the key
  size_t block_size;
  size_t tag_size;
  // `box` is whole blocks. nullopt if the tag is wrong.
  Result<std::optional<Secret>> (*decrypt)(const Cipher& cipher, const Secret& key,
                                           std::string_view box, std::string_view tag);
};

// Null if there is none.
const Cipher* cipher_named(std::string_view name);

}  // namespace pudica::ssh
