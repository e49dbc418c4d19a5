/* SPDX-License-Identifier: MIT */
/*
 * Constant-time arithmetic on numbers of `limbs` 64-bit limbs, least significant first, with
 * R = 2^(64 * limbs). An output may be one of the inputs. Values are below M unless stated.
 */
#ifndef PUDICA_ENGINE_PORTABLE_BIGNUM_H
#define PUDICA_ENGINE_PORTABLE_BIGNUM_H

#include "../types.h"

struct modulus {
  const uint64_t *value;    /* M */
  uint64_t negated_inverse; /* -1 / M mod 2^64 */
  uint64_t *product;        /* room for 2 * limbs, which the routines overwrite */
  uint32_t limbs;
  bool adx;     /* MULX and ADX may be used */
  bool is_p256; /* M is the prime of that curve's field */
};

/* Hides a value from the optimiser, which might otherwise turn a mask back into a branch. */
static inline uint64_t opaque(uint64_t value) {
  __asm__("" : "+r"(value));
  return value;
}

/* All ones if the value is zero, and zero if it is not. */
static inline uint64_t mask_if_zero(uint64_t value) {
  return opaque(((value | (0 - value)) >> 63) - 1);
}

void pudica_bignum_set_modulus(struct modulus *m, const uint64_t *odd_value);

void pudica_bignum_add(uint64_t *out, const uint64_t *a, const uint64_t *b,
                       const struct modulus *m);
void pudica_bignum_subtract(uint64_t *out, const uint64_t *a, const uint64_t *b,
                            const struct modulus *m);

/* out = a * b / R mod M, for any a. RSA's sizes are faster where a and b are one pointer. */
void pudica_bignum_multiply(uint64_t *out, const uint64_t *a, const uint64_t *b,
                            const struct modulus *m);

/* out = R^2 / a mod M, or 0 if a is 0. M is a curve's prime, and m->product has more room. */
#define INVERSION_LIMBS 42
void pudica_bignum_invert(uint64_t *out, const uint64_t *a, const uint64_t *r_squared,
                          const struct modulus *m);

/* m->product = a * b + c, not reduced, for any a, b and c. */
void pudica_bignum_multiply_add(const uint64_t *a, const uint64_t *b, const uint64_t *c,
                                const struct modulus *m);

#endif
