/* SPDX-License-Identifier: MIT */
/* SHA-512 (FIPS 180-4) of public bytes. It runs between steps, and keeps its state in memory. */
#ifndef PUDICA_ENGINE_MACHINE_SHA512_H
#define PUDICA_ENGINE_MACHINE_SHA512_H

#include "types.h"

#define SHA512_SIZE 64
#define SHA512_BLOCK_WORDS 16

struct sha512 {
  uint64_t chain[8];
  uint64_t block[SHA512_BLOCK_WORDS];
  uint64_t length; /* in bytes */
};

void pudica_sha512_begin(struct sha512 *hash);
void pudica_sha512_add(struct sha512 *hash, const void *bytes, size_t size);

/* Writes SHA512_SIZE bytes. */
void pudica_sha512_end(struct sha512 *hash, void *digest);

static inline void sha512_of(const void *bytes, size_t size, void *digest) {
  struct sha512 hash;

  pudica_sha512_begin(&hash);
  pudica_sha512_add(&hash, bytes, size);
  pudica_sha512_end(&hash, digest);
}

#endif
