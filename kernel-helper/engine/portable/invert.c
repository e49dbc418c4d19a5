// SPDX-License-Identifier: MIT
/*
 * Inversion by the division steps of Bernstein and Yang ("Fast constant-time gcd computation and
 * modular inversion"), in the variant whose delta starts at one half.
 *
 * The steps take f = M and g = a to f = +-1 and g = 0. Meanwhile d and e follow them modulo M, so
 * that d * a = f * R^2 and e * a = g * R^2 hold throughout.
 */
#include "bignum.h"

__extension__ typedef __int128 signed_wide;

/* For b bits, (9437 * b + 1) / 4096 steps are proven to be enough: 590 for 256, and 885 for 384. */
#define STEPS_PER_BATCH 60
#define BATCHES(limbs) (5 * (limbs) / 2)

/* In two's complement, with one limb more than the modulus. */
typedef uint64_t integer[(SHORT_FIELD_MAX / 8) + 1];

_Static_assert(6 * sizeof(integer) == 8 * (size_t)INVERSION_LIMBS, "the room for inverting");

/* The number (of_first * first + of_second * second) / 2^STEPS_PER_BATCH. */
struct mixture {
  uint64_t of_first, of_second;
};

static uint64_t negate_if(uint64_t value, uint64_t mask) { return (value ^ mask) - mask; }

/* Finds from the lowest limbs of f and g what a batch makes of each. Returns twice the new delta.
 */
static uint64_t divide(uint64_t twice_delta, uint64_t f, uint64_t g, struct mixture *new_f,
                       struct mixture *new_g) {
  struct mixture for_f = {1, 0}, for_g = {0, 1};

  for (int step = 0; step < STEPS_PER_BATCH; step++) {
    const uint64_t odd = opaque(0 - (g & 1));
    const uint64_t positive = opaque((twice_delta >> 63) - 1);
    const uint64_t swap = odd & positive;

    /* An odd g gains f, or loses it if delta is positive; and then f takes the old g. */
    g += negate_if(f, positive) & odd;
    for_g.of_first += negate_if(for_f.of_first, positive) & odd;
    for_g.of_second += negate_if(for_f.of_second, positive) & odd;
    f += g & swap;
    for_f.of_first = 2 * (for_f.of_first + (for_g.of_first & swap));
    for_f.of_second = 2 * (for_f.of_second + (for_g.of_second & swap));
    g >>= 1;
    twice_delta = negate_if(twice_delta, swap) + 2;
  }
  *new_f = for_f;
  *new_g = for_g;
  return twice_delta;
}

/*
 * out = the mixture, after adding the multiple of M that makes its division exact. For f and g that
 * is none. The others grow by at most M in a batch.
 */
static void mix(integer out, struct mixture mixture, const integer first, const integer second,
                const struct modulus *m) {
  const signed_wide u = (int64_t)mixture.of_first, v = (int64_t)mixture.of_second;
  const uint64_t lowest = (mixture.of_first * first[0]) + (mixture.of_second * second[0]);
  const signed_wide multiple = lowest * m->negated_inverse % (1ULL << STEPS_PER_BATCH);
  const uint32_t top = m->limbs;
  signed_wide sum = 0;
  uint64_t below = 0;

  for (uint32_t i = 0; i < top; i++) {
    sum += (u * first[i]) + (v * second[i]) + (multiple * m->value[i]);
    if (i) out[i - 1] = below | (uint64_t)sum << (64 - STEPS_PER_BATCH);
    below = (uint64_t)sum >> STEPS_PER_BATCH;
    sum >>= 64;
  }
  sum += (u * (int64_t)first[top]) + (v * (int64_t)second[top]);
  out[top - 1] = below | (uint64_t)sum << (64 - STEPS_PER_BATCH);
  out[top] = (uint64_t)(sum >> STEPS_PER_BATCH);
}

/* NULL stands for zero. */
static void widen(integer out, const uint64_t *number, uint32_t limbs) {
  for (uint32_t i = 0; i <= limbs; i++) out[i] = number && i < limbs ? number[i] : 0;
}

static void mix_both(integer first, integer second, struct mixture new_first,
                     struct mixture new_second, const struct modulus *m) {
  mix(m->product, new_first, first, second, m);
  mix(second, new_second, first, second, m);
  for (uint32_t i = 0; i <= m->limbs; i++) first[i] = m->product[i];
}

/*
 * out = sign * d mod M, where |d| is at most 26M. One more division, with M / 2 added, makes it
 * positive and less than 2R. Montgomery multiplication by `factor` then undoes the division.
 */
static void finish(uint64_t *out, integer d, uint64_t sign, integer factor,
                   const uint64_t *r_squared, const struct modulus *m) {
  widen(factor, m->value, m->limbs);
  mix(d, (struct mixture){sign, 1ULL << (STEPS_PER_BATCH - 1)}, d, factor, m);
  widen(factor, NULL, m->limbs);
  factor[0] = 1ULL << STEPS_PER_BATCH;
  pudica_bignum_multiply(factor, factor, r_squared, m);
  pudica_bignum_multiply(out, d, factor, m);
  for (uint32_t i = 0; i < m->limbs; i++) factor[i] &= opaque(0 - d[m->limbs]);
  pudica_bignum_add(out, out, factor, m);
}

void pudica_bignum_invert(uint64_t *out, const uint64_t *a, const uint64_t *r_squared,
                          const struct modulus *m) {
  /* Not on the stack, which is small; and clear of the room that other routines use. */
  integer *room = (integer *)m->product + 2;
  uint64_t *f = room[0], *g = room[1], *d = room[2], *e = room[3];
  uint64_t twice_delta = 1;

  widen(f, m->value, m->limbs);
  widen(g, a, m->limbs);
  widen(d, NULL, m->limbs);
  widen(e, r_squared, m->limbs);
  for (uint32_t batch = 0; batch < BATCHES(m->limbs); batch++) {
    struct mixture new_f, new_g;

    twice_delta = divide(twice_delta, f[0], g[0], &new_f, &new_g);
    mix_both(f, g, new_f, new_g, m);
    mix_both(d, e, new_f, new_g, m);
  }

  finish(out, d, f[0], e, r_squared, m);
}
