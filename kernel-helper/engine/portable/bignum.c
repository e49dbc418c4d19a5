// SPDX-License-Identifier: MIT
#include "bignum.h"

__extension__ typedef unsigned __int128 wide;

#define INLINE static inline __attribute__((__always_inline__))

/* One limb of a row: the carry flag chains the sums, and the overflow flag the high halves. */
#define ADX_LIMB(offset, high_in, high_out)    \
  "mulx " offset "(%[a]), %[low], %[" high_out \
  "]\n\t"                                      \
  "adox %[" high_in                            \
  "], %[low]\n\t"                              \
  "adcx " offset                               \
  "(%[sum]), %[low]\n\t"                       \
  "mov %[low], " offset "(%[sum])\n\t"
#define ADX_PAIR(offset) ADX_LIMB(offset, "carry", "high") ADX_LIMB(offset "+8", "high", "carry")

#define ADX_BLOCK(limbs)                                                        \
  __asm__ volatile("xor %k[low], %k[low]\n\t" limbs                             \
                   "mov $0, %k[low]\n\t"                                        \
                   "adox %[low], %[carry]\n\t"                                  \
                   "adcx %[low], %[carry]"                                      \
                   : [carry] "+&r"(carry), [low] "=&r"(low), [high] "=&r"(high) \
                   : [sum] "r"(sum), [a] "r"(a), "d"(factor)                    \
                   : "cc", "memory")

/* sum += a * factor, over `limbs` limbs. Returns the limb that carries out. */
INLINE uint64_t add_row(uint64_t *sum, const uint64_t *a, size_t limbs, uint64_t factor, bool adx) {
  uint64_t carry = 0, low, high;

  for (; adx && limbs >= 8; limbs -= 8, sum += 8, a += 8)
    ADX_BLOCK(ADX_PAIR("0") ADX_PAIR("16") ADX_PAIR("32") ADX_PAIR("48"));
  if (adx && limbs >= 4) {
    ADX_BLOCK(ADX_PAIR("0") ADX_PAIR("16"));
    limbs -= 4, sum += 4, a += 4;
  }
  if (adx && limbs >= 2) {
    ADX_BLOCK(ADX_PAIR("0"));
    limbs -= 2, sum += 2, a += 2;
  }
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
}

void pudica_bignum_add(uint64_t *out, const uint64_t *a, const uint64_t *b,
                       const struct modulus *m) {
  reduce_once(out, m->product, add_limbs(m->product, a, b, m->limbs), m);
}

void pudica_bignum_subtract(uint64_t *out, const uint64_t *a, const uint64_t *b,
                            const struct modulus *m) {
  const uint64_t borrow = subtract_limbs(out, a, b, m->limbs);

  add_limbs(m->product, out, m->value, m->limbs);
  take_if(out, m->product, m->limbs, borrow);
}

/* Each row clears one low limb, whose place then keeps the row's carry until the end. */
INLINE void clear_low_half(const struct modulus *m, size_t limbs, bool adx) {
  const uint64_t negated_inverse = m->negated_inverse;
  const uint64_t *value = m->value;

  for (uint64_t *row = m->product, *end = row + limbs; row < end; row++)
    *row = add_row(row, value, limbs, *row * negated_inverse, adx);
}

INLINE void add_all_rows(uint64_t *product, const uint64_t *a, const uint64_t *b, size_t limbs,
                         bool adx) {
  for (size_t i = 0; i < limbs; i++) product[limbs + i] = add_row(product + i, a, limbs, b[i], adx);
}

/* Calls `routine` with its last two arguments constant where that pays most. */
#define SPECIALISED(m, routine, ...)           \
  do {                                         \
    if (!(m)->adx)                             \
      routine(__VA_ARGS__, (m)->limbs, false); \
    else if ((m)->limbs == 4)                  \
      routine(__VA_ARGS__, 4, true);           \
    else if ((m)->limbs == 16)                 \
      routine(__VA_ARGS__, 16, true);          \
    else                                       \
      routine(__VA_ARGS__, (m)->limbs, true);  \
  } while (0)

/* out = m->product / R mod M, for a product below R * M. */
static void montgomery_reduce(uint64_t *out, const struct modulus *m) {
  uint64_t *high = m->product + m->limbs;

  SPECIALISED(m, clear_low_half, m);
  reduce_once(out, high, add_limbs(high, high, m->product, m->limbs), m);
}

static void add_product(const uint64_t *a, const uint64_t *b, const struct modulus *m) {
  SPECIALISED(m, add_all_rows, m->product, a, b);
}

void pudica_bignum_multiply_add(const uint64_t *a, const uint64_t *b, const uint64_t *c,
                                const struct modulus *m) {
  for (size_t i = 0; i < m->limbs; i++) m->product[i] = c[i];
  add_product(a, b, m);
}

void pudica_bignum_multiply(uint64_t *out, const uint64_t *a, const uint64_t *b,
                            const struct modulus *m) {
  for (size_t i = 0; i < m->limbs; i++) m->product[i] = 0;
  add_product(a, b, m);
  montgomery_reduce(out, m);
}

/* product = the sum of a[i] * a[j] * 2^(64(i + j)) over i < j. */
INLINE void sum_cross_products(uint64_t *product, const uint64_t *a, size_t limbs, bool adx) {
  for (size_t i = 0; i < limbs; i++) product[i] = 0;
  for (size_t i = 0; i < limbs; i++)
    product[limbs + i] = add_row(product + (2 * i) + 1, a + i + 1, limbs - i - 1, a[i], adx);
}

void pudica_bignum_square(uint64_t *out, const uint64_t *a, const struct modulus *m) {
  uint64_t *product = m->product;
  uint64_t shifted_out = 0, carry = 0;

  SPECIALISED(m, sum_cross_products, product, a);
  /* Double them, and add the squares of the limbs. */
  for (size_t i = 0, limbs = m->limbs; i < limbs; i++, product += 2) {
    const uint64_t low = product[0], high = product[1];
    const wide lower = ((wide)a[i] * a[i]) + (low << 1 | shifted_out) + carry;
    const wide upper = (lower >> 64) + (high << 1 | low >> 63);

    product[0] = (uint64_t)lower;
    product[1] = (uint64_t)upper;
    carry = (uint64_t)(upper >> 64);
    shifted_out = high >> 63;
  }
  montgomery_reduce(out, m);
}
