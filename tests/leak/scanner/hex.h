// The form in which the test tools and their scripts exchange bytes.
#pragma once

#include <charconv>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace pudica::leak {

// "-" stands for no bytes.
inline std::vector<uint8_t> from_hex(std::string_view hex) {
  std::vector<uint8_t> bytes(hex.size() / 2);
  const char* digits = hex.data();
  for (uint8_t& byte : bytes) {
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) {
      throw std::runtime_error("expected hexadecimal digits");
    }
    digits += 2;
  }
  return bytes;
}

inline std::string to_hex(std::span<const uint8_t> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const uint8_t byte : bytes) hex += {kDigits[byte / 16], kDigits[byte % 16]};
  return hex;
}

}  // namespace pudica::leak
