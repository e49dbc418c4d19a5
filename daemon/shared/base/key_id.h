// The form of a key ID, and IDs that are made from other text.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace pudica {

inline constexpr size_t kMaxKeyIdSize = 63;

bool is_key_id(std::string_view text);

// `prefix`, as much of `text` as fits, in the letters of an ID, and a random suffix. "pkcs11"
// stands in for text that has no such letters.
std::string random_key_id(std::string_view prefix, std::string_view text);

}  // namespace pudica
