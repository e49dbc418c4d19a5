/* SPDX-License-Identifier: MIT */
/*
 * Constant-time arithmetic on numbers of `limbs` 64-bit limbs, least significant first, with
 * R = 2^(64 * limbs). An output may be one of the inputs. Values are below M unless stated.
 *
 * It serves any size on any CPU. All of it is inlined, so that it lies within its caller's code.
 */
#ifndef PUDICA_ENGINE_MACHINE_MONTGOMERY_H
#define PUDICA_ENGINE_MACHINE_MONTGOMERY_H

#include "types.h"

__extension__ typedef unsigned __int128 wide;

#define INLINE static inline __attribute__((__always_inline__))

struct modulus {
  const uint64_t *value;    /* M */
  uint64_t negated_inverse; /* -1 / M mod 2^64 */
  uint64_t *product;        /* room for 2 * limbs, which the routines overwrite */
  uint32_t limbs;
  bool adx;     /* MULX and ADX may be used */
  bool special; /* an interpreter has a routine for this very M */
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

/* The 64 bits of a number from a public place on, with zeros past its end. */
INLINE uint64_t bits_at(const uint64_t *number, uint32_t limbs, uint32_t bit) {
  const uint32_t limb = bit / 64;
  const uint64_t low = limb < limbs ? number[limb] : 0;
  const uint64_t high = limb + 1 < limbs ? number[limb + 1] : 0;

  return low >> (bit % 64) | high << 1 << (63 - (bit % 64));
}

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

/* m->product += a * b, where its upper half counts as zero. */
INLINE void add_product(const uint64_t *a, const uint64_t *b, const struct modulus *m) {
  for (size_t i = 0, limbs = m->limbs; i < limbs; i++)
    m->product[limbs + i] = add_row(m->product + i, a, limbs, b[i]);
}

/* Newton's iteration doubles the right bits, and an odd number is its own inverse modulo 8. */
INLINE void montgomery_set_modulus(struct modulus *m, const uint64_t *odd_value) {
  uint64_t inverse = odd_value[0];

  for (int i = 0; i < 5; i++) inverse *= 2 - (odd_value[0] * inverse);
  m->value = odd_value;
  m->negated_inverse = 0 - inverse;
}

INLINE void montgomery_add(uint64_t *out, const uint64_t *a, const uint64_t *b,
                           const struct modulus *m) {
  reduce_once(out, m->product, add_limbs(m->product, a, b, m->limbs), m);
}

INLINE void montgomery_subtract(uint64_t *out, const uint64_t *a, const uint64_t *b,
                                const struct modulus *m) {
  const uint64_t borrow = subtract_limbs(out, a, b, m->limbs);

  add_limbs(m->product, out, m->value, m->limbs);
  take_if(out, m->product, m->limbs, borrow);
}

/*
 * out = a * b / R mod M, for any a. Each row of the reduction clears one low limb, whose place then
 * keeps the row's carry.
 */
INLINE void montgomery_multiply(uint64_t *out, const uint64_t *a, const uint64_t *b,
                                const struct modulus *m) {
  uint64_t *high = m->product + m->limbs;

  for (size_t i = 0; i < m->limbs; i++) m->product[i] = 0;
  add_product(a, b, m);
  for (uint64_t *row = m->product; row < high; row++)
    *row = add_row(row, m->value, m->limbs, *row * m->negated_inverse);
  reduce_once(out, high, add_limbs(high, high, m->product, m->limbs), m);
}

#endif
