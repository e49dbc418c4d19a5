#include "unseal/shamir.h"

#include "unseal/mask.h"

namespace pudica::unseal {
namespace {

uint8_t field_product(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (int bit = 0; bit < 8; ++bit) {
    product ^= a & mask_of_bit(b >> bit);
    a = a << 1 ^ (0x11b & mask_of_bit(a >> 7));
  }
  return product;
}

// a^254 = a^2 a^4 ... a^128
uint8_t field_inverse(uint8_t a) {
  uint8_t power = 1;
  for (int step = 0; step < 7; ++step) {
    a = field_product(a, a);
    power = field_product(power, a);
  }
  return power;
}

void add_multiple(Secret& sum, const Secret& term, uint8_t factor) {
  for (size_t i = 0; i < sum.size(); ++i) sum.data()[i] ^= field_product(term.data()[i], factor);
}

}  // namespace

Secret evaluate(std::span<const Secret> coefficients, uint8_t x) {
  Secret y(coefficients.front().size());
  uint8_t power = 1;
  for (const Secret& coefficient : coefficients) {
    add_multiple(y, coefficient, power);
    power = field_product(power, x);
  }
  return y;
}

// Lagrange: the sum of y_i times the product, over all other j, of x_j / (x_j - x_i).
Secret interpolate(std::span<const Point> points) {
  Secret secret(points.front().y.size());
  for (const Point& point : points) {
    uint8_t weight = 1;
    for (const Point& other : points) {
      if (&other == &point) continue;
      weight = field_product(weight, field_product(other.x, field_inverse(other.x ^ point.x)));
    }
    add_multiple(secret, point.y, weight);
  }
  return secret;
}

}  // namespace pudica::unseal
