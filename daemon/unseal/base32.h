// Crockford's base 32, which is made to be copied by hand. No branch and no address depends on
// what the text says.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "shared/secrets/secret.h"

namespace pudica::unseal {

inline constexpr size_t kDigitBits = 5;
inline constexpr size_t kDigitsInGroup = 5;

// Appends the first `digits` digits of `bytes`, in groups with hyphens between them.
void write_base32(std::span<const uint8_t> bytes, size_t digits, Secret& text);

struct Base32Counts {
  uint32_t digits = 0;
  uint32_t strays = 0;  // characters that are neither digits nor separators
};

// Reads up to `digits` digits into `bytes`, which are zero, and counts them all. Case does not
// matter, O is 0, and I and L are 1. Hyphens, white space and all that is not ASCII separate.
Base32Counts read_base32(std::string_view text, size_t digits, std::span<uint8_t> bytes);

// XORs `value` into the digit at `place`.
void flip_digit(std::span<uint8_t> bytes, size_t place, uint32_t value);

}  // namespace pudica::unseal
