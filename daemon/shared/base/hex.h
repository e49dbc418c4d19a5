// Hex for those who have the room for it already. Others use to_hex.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace pudica {

// Two characters for each byte. It looks them up, so the bytes must be public.
inline void write_hex(std::string_view bytes, char* out) {
  static constexpr auto kPairs = [] {
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::array<std::array<char, 2>, 256> pairs{};
    for (size_t byte = 0; byte < pairs.size(); ++byte) {
      pairs[byte] = {kDigits[byte >> 4], kDigits[byte & 0xf]};
    }
    return pairs;
  }();
  for (const char byte : bytes) {
    std::memcpy(out, &kPairs[static_cast<uint8_t>(byte)], 2);
    out += 2;
  }
}

}  // namespace pudica
