/* SPDX-License-Identifier: MIT */
/* Public facts about P-256 and P-384. */
#ifndef PUDICA_ENGINE_CURVES_H
#define PUDICA_ENGINE_CURVES_H

#include "core.h"

#define CURVE_LIMBS_MAX 6

/* The two moduli: the field's prime p, and the group's order n. */
enum curve_modulus { MODULO_P, MODULO_N };

struct curve_numbers {
  struct {
    uint64_t value[CURVE_LIMBS_MAX];
    uint64_t helper[CURVE_LIMBS_MAX];    /* 2^(24F) mod value */
    uint64_t minus_two[CURVE_LIMBS_MAX]; /* the exponent that inverts */
  } moduli[2];
};

const struct curve_numbers *pudica_curve_numbers(uint32_t shape);

/*
 * The table that turns a multiplication of the generator G into additions alone.
 *
 * For digit i of a scalar, entry j is the affine point j * 16^i * G + O(i), in the engine's
 * Montgomery form. The offsets O(i) sum to zero. They keep every entry finite, and they make it
 * negligibly rare for two partial sums to be equal or opposite, so the plain addition law will do.
 *
 * Round r serves digits r * width to r * width + width - 1, one to a column. Block 2r holds the x
 * of its sixteen entries, and block 2r + 1 their y.
 */
const uint64_t *pudica_curve_table(uint32_t shape, uint32_t engine);

#endif
