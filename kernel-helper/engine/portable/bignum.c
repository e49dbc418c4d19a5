// SPDX-License-Identifier: MIT
#include "bignum.h"

#include "../offsets.h"
#include "../testing.h"

__extension__ typedef unsigned __int128 wide;

#define INLINE static inline __attribute__((__always_inline__))

_Static_assert(offsetof(struct modulus, value) == MODULUS_VALUE &&
                   offsetof(struct modulus, negated_inverse) == MODULUS_NEGATED_INVERSE &&
                   offsetof(struct modulus, product) == MODULUS_PRODUCT &&
                   offsetof(struct modulus, limbs) == MODULUS_LIMBS,
               "modulus");

/* In assembly: for P-256's prime, for 4 limbs, for 6, and for a multiple of 8. */
typedef void operation(uint64_t *out, const uint64_t *a, const uint64_t *b,
                       const struct modulus *m);
operation pudica_short_multiply_p256, pudica_short_multiply_4, pudica_short_multiply_6;
operation pudica_long_multiply;
operation pudica_short_subtract_4, pudica_short_subtract_6;

/* sum += a * factor, over `limbs` limbs. Returns the limb that carries out. */
INLINE uint64_t add_row(uint64_t *sum, const uint64_t *a, size_t limbs, uint64_t factor) {
  uint64_t carry = 0;

  for (size_t i = 0; i < limbs; i++) {
    const wide total = ((wide)a[i] * factor) + sum[i] + carry;

    sum[i] = (uint64_t)total;
    carry = (uint64_t)(total >> 64);
  }
  return carry;
}

/* out = a + b or a - b, as `instruction` is adc or sbb. Gives the carry or borrow. */
#define CHAIN(instruction, out, a, b, limbs)                                               \
  __extension__({                                                                          \
    uint64_t chained = 0, limb, at = 0, left = (limbs);                                    \
    __asm__ volatile(                                                                      \
        "clc\n"                                                                            \
        "1:\tmov (%[x], %[at], 8), %[limb]\n\t" instruction                                \
        " (%[y], %[at], 8), %[limb]\n\t"                                                   \
        "mov %[limb], (%[to], %[at], 8)\n\t"                                               \
        "inc %[at]\n\t"                                                                    \
        "dec %[left]\n\t"                                                                  \
        "jnz 1b\n\t"                                                                       \
        "setc %b[chained]"                                                                 \
        : [chained] "+&r"(chained), [limb] "=&r"(limb), [at] "+&r"(at), [left] "+&r"(left) \
        : [to] "r"(out), [x] "r"(a), [y] "r"(b)                                            \
        : "cc", "memory");                                                                 \
    chained;                                                                               \
  })

INLINE uint64_t add_limbs(uint64_t *out, const uint64_t *a, const uint64_t *b, size_t limbs) {
  return CHAIN("adc", out, a, b, limbs);
}

INLINE uint64_t subtract_limbs(uint64_t *out, const uint64_t *a, const uint64_t *b, size_t limbs) {
  return CHAIN("sbb", out, a, b, limbs);
}

/* out = other if `take` is 1, and stays if it is 0. */
INLINE void take_if(uint64_t *out, const uint64_t *other, size_t limbs, uint64_t take) {
  const uint64_t mask = opaque(0 - take);

  for (size_t i = 0; i < limbs; i++) out[i] ^= (out[i] ^ other[i]) & mask;
}

/* out = value + top * R mod M, for a sum below 2M. `value` is not `out`. */
INLINE void reduce_once(uint64_t *out, const uint64_t *value, uint64_t top,
                        const struct modulus *m) {
  const uint64_t borrow = subtract_limbs(out, value, m->value, m->limbs);

  take_if(out, value, m->limbs, borrow & (top ^ 1));
}

/* Newton's iteration doubles the right bits, and an odd number is its own inverse modulo 8. */
void pudica_bignum_set_modulus(struct modulus *m, const uint64_t *odd_value) {
  uint64_t inverse = odd_value[0];

  for (int i = 0; i < 5; i++) inverse *= 2 - (odd_value[0] * inverse);
  m->value = odd_value;
  m->negated_inverse = 0 - inverse;
  /* The only moduli of four limbs are that curve's two, which are public. */
  m->is_p256 = m->limbs == 4 && m->negated_inverse == 1;
  MAKE_PUBLIC(&m->is_p256, sizeof(m->is_p256));
}

void pudica_bignum_add(uint64_t *out, const uint64_t *a, const uint64_t *b,
                       const struct modulus *m) {
  reduce_once(out, m->product, add_limbs(m->product, a, b, m->limbs), m);
}

static void subtract_long(uint64_t *out, const uint64_t *a, const uint64_t *b,
                          const struct modulus *m) {
  const uint64_t borrow = subtract_limbs(out, a, b, m->limbs);

  add_limbs(m->product, out, m->value, m->limbs);
  take_if(out, m->product, m->limbs, borrow);
}

void pudica_bignum_subtract(uint64_t *out, const uint64_t *a, const uint64_t *b,
                            const struct modulus *m) {
  if (m->limbs == 4)
    pudica_short_subtract_4(out, a, b, m);
  else if (m->limbs == 6)
    pudica_short_subtract_6(out, a, b, m);
  else
    subtract_long(out, a, b, m);
}

static void add_product(const uint64_t *a, const uint64_t *b, const struct modulus *m) {
  for (size_t i = 0, limbs = m->limbs; i < limbs; i++)
    m->product[limbs + i] = add_row(m->product + i, a, limbs, b[i]);
}

void pudica_bignum_multiply_add(const uint64_t *a, const uint64_t *b, const uint64_t *c,
                                const struct modulus *m) {
  for (size_t i = 0; i < m->limbs; i++) m->product[i] = c[i];
  add_product(a, b, m);
}

/* Each row of the reduction clears one low limb, whose place then keeps the row's carry. */
static __attribute__((__noinline__)) void multiply_without_adx(uint64_t *out, const uint64_t *a,
                                                               const uint64_t *b,
                                                               const struct modulus *m) {
  uint64_t *high = m->product + m->limbs;

  for (size_t i = 0; i < m->limbs; i++) m->product[i] = 0;
  add_product(a, b, m);
  for (uint64_t *row = m->product; row < high; row++)
    *row = add_row(row, m->value, m->limbs, *row * m->negated_inverse);
  reduce_once(out, high, add_limbs(high, high, m->product, m->limbs), m);
}

void pudica_bignum_multiply(uint64_t *out, const uint64_t *a, const uint64_t *b,
                            const struct modulus *m) {
  if (!m->adx)
    multiply_without_adx(out, a, b, m);
  else if (m->is_p256)
    pudica_short_multiply_p256(out, a, b, m);
  else if (m->limbs == 4)
    pudica_short_multiply_4(out, a, b, m);
  else if (m->limbs == 6)
    pudica_short_multiply_6(out, a, b, m);
  else
    pudica_long_multiply(out, a, b, m);
}
