// Shamir's secret sharing, byte by byte in the field of AES: GF(2)[x] / (x^8 + x^4 + x^3 + x + 1).
// No branch and no address depends on a secret or on a share's value.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "shared/secrets/secret.h"

namespace pudica::unseal {

struct Point {
  uint8_t x = 0;
  Secret y;
};

// The value at `x` of the polynomial with these coefficients, which are of one length. The first
// is the secret, the others are random, and it takes as many points as there are coefficients.
Secret evaluate(std::span<const Secret> coefficients, uint8_t x);

// The value at 0 of the polynomial through `points`, whose x all differ.
Secret interpolate(std::span<const Point> points);

}  // namespace pudica::unseal
