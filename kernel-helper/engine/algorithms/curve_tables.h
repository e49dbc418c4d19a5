/* SPDX-License-Identifier: MIT */
/* A curve y^2 = x^3 + ax + b of prime order, and what is computed from it at start. */
#ifndef PUDICA_ENGINE_ALGORITHMS_CURVE_TABLES_H
#define PUDICA_ENGINE_ALGORITHMS_CURVE_TABLES_H

#include "../machine/geometry.h"
#include "algorithm.h"

#define CURVE_LIMBS_MAX (SHORT_FIELD_MAX / 8)

/* The two moduli: the field's prime p, and the group's order n. */
enum curve_modulus { MODULO_P, MODULO_N };

/* What programs load from core->numbers.constants. */
struct curve_numbers {
  struct {
    uint64_t value[CURVE_LIMBS_MAX];
    uint64_t helper[CURVE_LIMBS_MAX];    /* 2^(24F) mod value */
    uint64_t minus_two[CURVE_LIMBS_MAX]; /* the exponent that inverts */
  } moduli[2];
  uint64_t a[CURVE_LIMBS_MAX], b[CURVE_LIMBS_MAX]; /* modulo p */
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

#define TABLE_ENTRIES(size) (8 * (size) / DIGIT_BITS * 2 * DIGIT_VALUES)

/* Defines `name` as room for the tables of a shape. */
#define CURVE_TABLES(name, shape) CURVE_TABLES_OF_SIZE(name, shape##_FIELD_SIZE)
#define CURVE_TABLES_OF_SIZE(name, size)                                                         \
  _Static_assert((size) <= SHORT_FIELD_MAX, "a curve's F is short");                             \
  _Static_assert(VECTOR_COLUMNS(size) >= 4, "invert_both in ecdsa.c takes four columns");        \
  static uint64_t name##_words[TABLE_ENTRIES(size) * (size) / 8] LINE_ALIGNED;                   \
  static uint64_t name##_vectors[TABLE_ENTRIES(size) / VECTOR_COLUMNS(size) * VECTOR_SLOT_SIZE / \
                                 8] LINE_ALIGNED;                                                \
  static struct curve_tables name = {                                                            \
      .multiples = {[LAYOUT_WORDS] = name##_words, [LAYOUT_VECTORS] = name##_vectors}}

/* The `constants` of a key type. Numbers have their least significant limb first. */
struct curve {
  uint32_t size; /* of n in bytes, and so of a digest, r and s; at most F */
  int a;         /* zero or negative */
  uint64_t p[CURVE_LIMBS_MAX], n[CURVE_LIMBS_MAX], gx[CURVE_LIMBS_MAX], gy[CURVE_LIMBS_MAX];
  struct curve_tables *tables;
};

void pudica_curve_prepare(const struct key_type *type);

#endif
