/* SPDX-License-Identifier: MIT */
/* Byte strings, without libc: its routines are foreign code to a thread that holds the key. */
#ifndef PUDICA_ENGINE_MACHINE_BYTES_H
#define PUDICA_ENGINE_MACHINE_BYTES_H

#include "types.h"

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

static inline void copy_bytes(void *to, const void *from, size_t size) {
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static inline void clear_bytes(void *to, size_t size) {
  __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(0) : "memory");
}

static inline void copy_reversed(uint8_t *to, const uint8_t *from, size_t size) {
  for (size_t i = 0; i < size; i++) to[i] = from[size - 1 - i];
}

/* The XOR of the bytes, which are whole words. */
static inline uint8_t parity_of(const void *first, const void *end) {
  uint64_t all = 0;

#pragma GCC unroll 4
  for (const uint8_t *each = first; each < (const uint8_t *)end; each += sizeof(all)) {
    uint64_t word;

    __builtin_memcpy(&word, each, sizeof(word));
    all ^= word;
  }
  for (int bits = 32; bits >= 8; bits /= 2) all ^= all >> bits;
  return (uint8_t)all;
}

/* The rest are for public values only: their time depends on them. Numbers are little-endian. */

static inline int compare_numbers(const void *a, const void *b, size_t size) {
  while (size--) {
    int difference = ((const uint8_t *)a)[size] - ((const uint8_t *)b)[size];

    if (difference) return difference;
  }
  return 0;
}

static inline uint32_t bit_length(const uint8_t *number, uint32_t size) {
  while (size && !number[size - 1]) size--;
  return size ? (8 * size) + 24 - (uint32_t)__builtin_clz(number[size - 1]) : 0;
}

static inline bool is_zero(const uint8_t *bytes, uint32_t size) { return !bit_length(bytes, size); }

static inline bool bit_is_set(const uint8_t *number, uint32_t bit) {
  return (number[bit / 8] >> (bit % 8)) & 1;
}

#endif
