// SPDX-License-Identifier: MIT
#include "sha512.h"

#include "bytes.h"

#define BLOCK_SIZE (8 * (size_t)SHA512_BLOCK_WORDS)
#define LENGTH_SIZE 16

/* The fractions of the square roots of the first 8 primes, and of the cube roots of the first 80.
 */
static const uint64_t first_chain[8] = {0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b,
                                        0xa54ff53a5f1d36f1, 0x510e527fade682d1, 0x9b05688c2b3e6c1f,
                                        0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};
static const uint64_t round_constants[80] = {
    0x428a2f98d728ae22, 0x7137449123ef65cd, 0xb5c0fbcfec4d3b2f, 0xe9b5dba58189dbbc,
    0x3956c25bf348b538, 0x59f111f1b605d019, 0x923f82a4af194f9b, 0xab1c5ed5da6d8118,
    0xd807aa98a3030242, 0x12835b0145706fbe, 0x243185be4ee4b28c, 0x550c7dc3d5ffb4e2,
    0x72be5d74f27b896f, 0x80deb1fe3b1696b1, 0x9bdc06a725c71235, 0xc19bf174cf692694,
    0xe49b69c19ef14ad2, 0xefbe4786384f25e3, 0x0fc19dc68b8cd5b5, 0x240ca1cc77ac9c65,
    0x2de92c6f592b0275, 0x4a7484aa6ea6e483, 0x5cb0a9dcbd41fbd4, 0x76f988da831153b5,
    0x983e5152ee66dfab, 0xa831c66d2db43210, 0xb00327c898fb213f, 0xbf597fc7beef0ee4,
    0xc6e00bf33da88fc2, 0xd5a79147930aa725, 0x06ca6351e003826f, 0x142929670a0e6e70,
    0x27b70a8546d22ffc, 0x2e1b21385c26c926, 0x4d2c6dfc5ac42aed, 0x53380d139d95b3df,
    0x650a73548baf63de, 0x766a0abb3c77b2a8, 0x81c2c92e47edaee6, 0x92722c851482353b,
    0xa2bfe8a14cf10364, 0xa81a664bbc423001, 0xc24b8b70d0f89791, 0xc76c51a30654be30,
    0xd192e819d6ef5218, 0xd69906245565a910, 0xf40e35855771202a, 0x106aa07032bbd1b8,
    0x19a4c116b8d2d0c8, 0x1e376c085141ab53, 0x2748774cdf8eeb99, 0x34b0bcb5e19b48a8,
    0x391c0cb3c5c95a63, 0x4ed8aa4ae3418acb, 0x5b9cca4f7763e373, 0x682e6ff3d6b2b8a3,
    0x748f82ee5defb2fc, 0x78a5636f43172f60, 0x84c87814a1f0ab72, 0x8cc702081a6439ec,
    0x90befffa23631e28, 0xa4506cebde82bde9, 0xbef9a3f7b2c67915, 0xc67178f2e372532b,
    0xca273eceea26619c, 0xd186b8c721c0c207, 0xeada7dd6cde0eb1e, 0xf57d4f7fee6ed178,
    0x06f067aa72176fba, 0x0a637dc5a2c898a6, 0x113f9804bef90dae, 0x1b710b35131c471b,
    0x28db77f523047d84, 0x32caab7b40c72493, 0x3c9ebe0a15c9bebc, 0x431d67c49c100d4c,
    0x4cc5d4becb3e42b6, 0x597f299cfc657e2a, 0x5fcb6fab3ad6faec, 0x6c44198c4a475817};

static uint64_t rotate(uint64_t word, unsigned bits) { return word >> bits | word << (64 - bits); }

/* The standard's a to h stay in place, and their names move down by one in each round. */
static void mix_round(uint64_t *working, unsigned round, uint64_t addend) {
#define NAMED(index) working[((index)-round) % 8]
  const uint64_t a = NAMED(0), b = NAMED(1), c = NAMED(2);
  const uint64_t e = NAMED(4), f = NAMED(5), g = NAMED(6);

  NAMED(7) += addend + (rotate(e, 14) ^ rotate(e, 18) ^ rotate(e, 41)) + (g ^ (e & (f ^ g)));
  NAMED(3) += NAMED(7);
  NAMED(7) += (rotate(a, 28) ^ rotate(a, 34) ^ rotate(a, 39)) + ((a & b) | (c & (a | b)));
#undef NAMED
}

/* The block becomes the schedule's last sixteen words. */
static void compress(struct sha512 *hash) {
  uint64_t *schedule = hash->block;
  uint64_t working[8];

  for (unsigned i = 0; i < 8; i++) working[i] = hash->chain[i];
  for (unsigned i = 0; i < SHA512_BLOCK_WORDS; i++) schedule[i] = __builtin_bswap64(schedule[i]);
  for (unsigned first = 0; first < COUNT_OF(round_constants); first += SHA512_BLOCK_WORDS) {
#pragma GCC unroll 16
    for (unsigned i = 0; i < SHA512_BLOCK_WORDS; i++) {
      const uint64_t far = schedule[(i + 1) % SHA512_BLOCK_WORDS];
      const uint64_t near = schedule[(i + 14) % SHA512_BLOCK_WORDS];

      if (first) {
        schedule[i] += (rotate(far, 1) ^ rotate(far, 8) ^ far >> 7) +
                       (rotate(near, 19) ^ rotate(near, 61) ^ near >> 6) +
                       schedule[(i + 9) % SHA512_BLOCK_WORDS];
      }
      mix_round(working, i, round_constants[first + i] + schedule[i]);
    }
  }
  for (unsigned i = 0; i < 8; i++) hash->chain[i] += working[i];
}

void pudica_sha512_begin(struct sha512 *hash) {
  copy_bytes(hash->chain, first_chain, sizeof(first_chain));
  hash->length = 0;
}

void pudica_sha512_add(struct sha512 *hash, const void *bytes, size_t size) {
  for (const uint8_t *next = bytes; size;) {
    const size_t used = hash->length % BLOCK_SIZE;
    const size_t taken = size < BLOCK_SIZE - used ? size : BLOCK_SIZE - used;

    copy_bytes((uint8_t *)hash->block + used, next, taken);
    hash->length += taken;
    next += taken;
    size -= taken;
    if (used + taken == BLOCK_SIZE) compress(hash);
  }
}

void pudica_sha512_end(struct sha512 *hash, void *digest) {
  static const uint8_t padding[BLOCK_SIZE] = {0x80};
  const uint64_t bits[2] = {0, __builtin_bswap64(8 * hash->length)};

  pudica_sha512_add(hash, padding, BLOCK_SIZE - ((hash->length + LENGTH_SIZE) % BLOCK_SIZE));
  pudica_sha512_add(hash, bits, LENGTH_SIZE);
  for (unsigned i = 0; i < 8; i++) hash->chain[i] = __builtin_bswap64(hash->chain[i]);
  copy_bytes(digest, hash->chain, SHA512_SIZE);
}
