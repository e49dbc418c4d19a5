// Conditions as words of all ones or all zeros, for choosing without a branch.
#pragma once

#include <cstdint>

namespace pudica::unseal {

inline uint32_t mask_of_bit(uint32_t lowest) {
  uint32_t mask = 0 - (lowest & 1);
  // A compiler that knows the two possible values may branch on them.
  asm("" : "+r"(mask));
  return mask;
}

// All three are below 2^31.
inline uint32_t mask_if_within(uint32_t value, uint32_t low, uint32_t high) {
  return ~mask_of_bit(((value - low) | (high - value)) >> 31);
}

inline uint32_t mask_if_equal(uint32_t a, uint32_t b) { return mask_if_within(a, b, b); }

}  // namespace pudica::unseal
