/* SPDX-License-Identifier: MIT */
/* A curve with a generator of prime order, and what is computed from it at start. */
#ifndef PUDICA_ENGINE_ALGORITHMS_CURVE_TABLES_H
#define PUDICA_ENGINE_ALGORITHMS_CURVE_TABLES_H

#include "../machine/bytes.h"
#include "../machine/geometry.h"
#include "algorithm.h"

#define CURVE_LIMBS_MAX (SHORT_FIELD_MAX / 8)

/* The field's prime p, the group's order n, and each in half of the columns of a wide machine. */
enum curve_modulus { MODULO_P, MODULO_N, MODULO_BOTH };
#define COLUMNS_MODULO_N 0xccU

/*
 * y^2 = x^3 + ax + b. All points are added on a curve of this form. For EdDSA, the result then
 * moves to the twisted Edwards curve y^2 - x^2 = 1 + d x^2 y^2: with u = x - shift, it becomes the
 * point (scale * u / y, (u - 1) / (u + 1)).
 */
struct equation {
  uint64_t a[CURVE_LIMBS_MAX], b[CURVE_LIMBS_MAX];
  uint64_t d[CURVE_LIMBS_MAX], shift[CURVE_LIMBS_MAX], scale[CURVE_LIMBS_MAX];
};

/* What programs load from core->numbers.constants. */
struct curve_numbers {
  uint64_t helpers[2][CURVE_LIMBS_MAX]; /* 2^(24F) modulo p and n */
  struct equation equation;
};

#define CURVE_DIGIT_BITS_MAX 6

/*
 * The table that turns a multiplication of the generator G into additions alone.
 *
 * It has a row for each digit of a scalar. With digits below b, entry j of row i is the affine
 * point j * b^i * G + O(i), in a layout's Montgomery form. The offsets O(i) sum to zero. They keep
 * every entry finite, and they make it negligibly rare for two partial sums to be equal or
 * opposite, so the plain addition law will do.
 *
 * Further rows, whose offsets also sum to zero, let all the columns of a wide machine take as many.
 * The x of every row come first, a block to a row, and then the y.
 */
struct curve_tables {
  struct public_modulus moduli[PUBLIC_MODULI];
  struct curve_numbers numbers;
  uint64_t *multiples[LAYOUTS];
  uint32_t digit_bits;
  uint32_t rows[LAYOUTS];
};

#define ROUND_UP(number, unit) (((number) + (unit)-1) / (unit) * (unit))

/* Defines `name` as room for the tables of a shape, for scalars of `size` bytes. */
#define CURVE_TABLES(name, shape, size, digit_bits)                                 \
  CURVE_TABLES_WITH(name, shape##_FIELD_SIZE, digit_bits, DIGITS(size, digit_bits), \
                    ROUND_UP(DIGITS(size, digit_bits), VECTOR_COLUMNS(shape##_FIELD_SIZE)))
#define CURVE_TABLES_WITH(name, field, bits, digits, padded)                                \
  _Static_assert((field) <= SHORT_FIELD_MAX, "a curve's F is short");                       \
  _Static_assert((bits) >= SHORTEST_DIGIT && (bits) <= CURVE_DIGIT_BITS_MAX, "a row fits"); \
  _Static_assert((padded) != (digits) + 1, "one offset alone cannot sum to zero");          \
  static uint64_t                                                                           \
      name##_words[2 * (digits)*WORDS_BLOCK_SIZE(field, 1 << (bits)) / 8] LINE_ALIGNED;     \
  static uint64_t                                                                           \
      name##_vectors[2 * (padded)*VECTORS_BLOCK_SIZE(field, 1 << (bits)) / 8] LINE_ALIGNED; \
  static struct curve_tables name = {                                                       \
      .multiples = {[LAYOUT_WORDS] = name##_words, [LAYOUT_VECTORS] = name##_vectors},      \
      .digit_bits = (bits),                                                                 \
      .rows = {[LAYOUT_WORDS] = (digits), [LAYOUT_VECTORS] = (padded)}}

/* The `constants` of a key type. Numbers have their least significant limb first. */
struct curve {
  uint32_t size; /* of n in bytes, and so of a digest, r and s; at most F */
  bool low_s;    /* of the two values of s that verify, give the smaller */
  uint64_t p[CURVE_LIMBS_MAX], n[CURVE_LIMBS_MAX], gx[CURVE_LIMBS_MAX], gy[CURVE_LIMBS_MAX];
  struct equation equation;
  struct curve_tables *tables;
};

/* The exponent that inverts modulo a prime, whose lowest limb is never 1. Returns its length. */
static inline uint32_t two_less(uint8_t exponent[SHORT_FIELD_MAX], const uint64_t *prime) {
  const uint64_t lowest = prime[0] - 2;

  copy_bytes(exponent, prime, SHORT_FIELD_MAX);
  copy_bytes(exponent, &lowest, sizeof(lowest));
  return bit_length(exponent, SHORT_FIELD_MAX);
}

void pudica_curve_prepare(const struct key_type *type);

#endif
