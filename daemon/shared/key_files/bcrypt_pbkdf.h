// How OpenSSH turns a password into a key. No library of Debian's exports it.
#pragma once

#include <string_view>

#include "shared/base/result.h"
#include "shared/secrets/secret.h"

namespace pudica {

// A round takes some milliseconds for each 32 bytes of `size`. By the function's design, addresses
// depend on the password.
Result<Secret> bcrypt_pbkdf(std::string_view password, std::string_view salt, uint32_t rounds,
                            size_t size);

}  // namespace pudica
