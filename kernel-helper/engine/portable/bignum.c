// SPDX-License-Identifier: MIT
#include "bignum.h"

#include "../machine/testing.h"

/* In assembly: for two curves' primes, for any modulus of 4 limbs or of 6, and for 16, 24 or 32. */
typedef void operation(uint64_t *out, const uint64_t *a, const uint64_t *b,
                       const struct modulus *m);
operation pudica_short_multiply_p256, pudica_short_multiply_p521;
operation pudica_short_multiply_4, pudica_short_multiply_6;
operation pudica_long_multiply;
operation pudica_short_subtract_4, pudica_short_subtract_6;

/* These compare all of M, so that no other modulus of its size can be taken for it. */
static bool is_p256_prime(const struct modulus *m) {
  const uint64_t *limb = m->value;

  return mask_if_zero(~limb[0] | (limb[1] ^ 0x00000000ffffffff) | limb[2] |
                      (limb[3] ^ 0xffffffff00000001)) &
         1;
}

static bool is_p521_prime(const struct modulus *m) {
  uint64_t differences = 0;

  if (m->limbs != 10) return false;
  for (size_t i = 0; i < 8; i++) differences |= ~m->value[i];
  return mask_if_zero(differences | (m->value[8] ^ 0x1ff) | m->value[9]) & 1;
}

void pudica_bignum_set_modulus(struct modulus *m, const uint64_t *odd_value) {
  montgomery_set_modulus(m, odd_value);
  /* Those primes are public, and a secret one is neither. */
  m->special = m->limbs == 4 ? is_p256_prime(m) : is_p521_prime(m);
  MAKE_PUBLIC(&m->special, sizeof(m->special));
}

void pudica_bignum_add(uint64_t *out, const uint64_t *a, const uint64_t *b,
                       const struct modulus *m) {
  montgomery_add(out, a, b, m);
}

void pudica_bignum_subtract(uint64_t *out, const uint64_t *a, const uint64_t *b,
                            const struct modulus *m) {
  if (m->limbs == 4)
    pudica_short_subtract_4(out, a, b, m);
  else if (m->limbs == 6)
    pudica_short_subtract_6(out, a, b, m);
  else
    montgomery_subtract(out, a, b, m);
}

void pudica_bignum_multiply_add(const uint64_t *a, const uint64_t *b, const uint64_t *c,
                                const struct modulus *m) {
  for (size_t i = 0; i < m->limbs; i++) m->product[i] = c[i];
  add_product(a, b, m);
}

static __attribute__((__noinline__)) void multiply_plainly(uint64_t *out, const uint64_t *a,
                                                           const uint64_t *b,
                                                           const struct modulus *m) {
  montgomery_multiply(out, a, b, m);
}

void pudica_bignum_multiply(uint64_t *out, const uint64_t *a, const uint64_t *b,
                            const struct modulus *m) {
  if (m->adx && m->special && m->limbs == 10)
    pudica_short_multiply_p521(out, a, b, m);
  else if (m->adx && m->special)
    pudica_short_multiply_p256(out, a, b, m);
  else if (m->adx && m->limbs == 4)
    pudica_short_multiply_4(out, a, b, m);
  else if (m->adx && m->limbs == 6)
    pudica_short_multiply_6(out, a, b, m);
  else if (m->adx && m->limbs >= 16 && m->limbs % 8 == 0)
    pudica_long_multiply(out, a, b, m);
  else
    multiply_plainly(out, a, b, m);
}
