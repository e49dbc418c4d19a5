/* SPDX-License-Identifier: MIT */
/* The portable interpreter's arithmetic: montgomery.h's, by the fastest routine for the modulus. */
#ifndef PUDICA_ENGINE_PORTABLE_BIGNUM_H
#define PUDICA_ENGINE_PORTABLE_BIGNUM_H

#include "../machine/instructions.h"
#include "../machine/montgomery.h"

void pudica_bignum_set_modulus(struct modulus *m, const uint64_t *odd_value);

void pudica_bignum_add(uint64_t *out, const uint64_t *a, const uint64_t *b,
                       const struct modulus *m);
void pudica_bignum_subtract(uint64_t *out, const uint64_t *a, const uint64_t *b,
                            const struct modulus *m);

/* out = a * b / R mod M, for any a. Long numbers are faster where a and b are one pointer. */
void pudica_bignum_multiply(uint64_t *out, const uint64_t *a, const uint64_t *b,
                            const struct modulus *m);

/* out = R^2 / a mod M, or 0 if a is 0. M is a short prime, and m->product has more room. */
#define INVERSION_LIMBS (6 * ((SHORT_FIELD_MAX / 8) + 1))
void pudica_bignum_invert(uint64_t *out, const uint64_t *a, const uint64_t *r_squared,
                          const struct modulus *m);

/* m->product = a * b + c, not reduced, for any a, b and c. */
void pudica_bignum_multiply_add(const uint64_t *a, const uint64_t *b, const uint64_t *c,
                                const struct modulus *m);

#endif
