/* SPDX-License-Identifier: MIT */
/* A curve with a generator of prime order, and what is computed from it at start. */
#ifndef PUDICA_ENGINE_ALGORITHMS_CURVE_TABLES_H
#define PUDICA_ENGINE_ALGORITHMS_CURVE_TABLES_H

#include "../machine/bytes.h"
#include "../machine/geometry.h"
#include "algorithm.h"

#define CURVE_LIMBS_MAX (SHORT_FIELD_MAX / 8)

/* The two moduli: the field's prime p, and the group's order n. */
enum curve_modulus { MODULO_P, MODULO_N };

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
  struct {
    uint64_t value[CURVE_LIMBS_MAX];
    uint64_t helper[CURVE_LIMBS_MAX]; /* 2^(24F) mod value */
  } moduli[2];
  struct equation equation;
};

/*
 * The table that turns a multiplication of the generator G into additions alone.
 *
 * For digit i of a scalar, entry j is the affine point j * 16^i * G + O(i), in a layout's
 * Montgomery form. The offsets O(i) sum to zero. They keep every entry finite, and they make it
 * negligibly rare for two partial sums to be equal or opposite, so the plain addition law will do.
 *
 * Round r serves digits r * width to r * width + width - 1, one to a column. Block 2r holds the x
 * of its sixteen entries, and block 2r + 1 their y.
 */
struct curve_tables {
  struct curve_numbers numbers;
  uint64_t *multiples[LAYOUTS];
};

/* Of a scalar of `size` bytes. */
#define DIGITS(size) (8 * (size) / DIGIT_BITS)
#define TABLE_ENTRIES(size) (DIGITS(size) * 2 * DIGIT_VALUES)

/* Defines `name` as room for the tables of a shape whose scalars have `size` bytes. */
#define CURVE_TABLES(name, shape, size) CURVE_TABLES_OF_SIZE(name, shape##_FIELD_SIZE, size)
#define CURVE_TABLES_OF_SIZE(name, field, size)                                                   \
  _Static_assert((field) <= SHORT_FIELD_MAX, "a curve's F is short");                             \
  _Static_assert(DIGITS(size) % VECTOR_COLUMNS(field) == 0, "each column has as many digits");    \
  static uint64_t name##_words[TABLE_ENTRIES(size) * (field) / 8] LINE_ALIGNED;                   \
  static uint64_t name##_vectors[TABLE_ENTRIES(size) / VECTOR_COLUMNS(field) * VECTOR_SLOT_SIZE / \
                                 8] LINE_ALIGNED;                                                 \
  static struct curve_tables name = {                                                             \
      .multiples = {[LAYOUT_WORDS] = name##_words, [LAYOUT_VECTORS] = name##_vectors}}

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
