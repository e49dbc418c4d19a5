/* SPDX-License-Identifier: MIT */
/*
 * An envelope carries a key to the engine by RSA-KEM:
 *
 *   envelope = header | z^e mod n | record
 *
 * (n, e) is the store's import key, of exactly 3072 bits, and z is uniform below n. The record is a
 * signing key of epoch 0 whose root is the transport key, extracted from all of z:
 *
 *   transport key = CMAC(0, le128(1) | z) | CMAC(0, le128(2) | z)
 *
 * with AES-256-CMAC under the all-zero key. z and z^e take 384 little-endian bytes each.
 *
 * A writer can bind the key to terms, which the engine never sees. It sets the record's `bound` to
 * 1 and takes the record's identifier from a hash of the terms. The tag covers both, so nobody
 * without z can change the terms or hide that there are any. The engine's host enforces them.
 */
#ifndef PUDICA_ENGINE_ALGORITHMS_ENVELOPE_H
#define PUDICA_ENGINE_ALGORITHMS_ENVELOPE_H

#include "key_types.h"

#define PUDICA_ENVELOPE_MAGIC "PDKE"
#define PUDICA_ENVELOPE_VERSION 1

struct pudica_envelope_header {
  uint8_t magic[4];
  uint8_t version;
  uint8_t reserved[11]; /* zero */
  /* SHA-256 of the import key's SubjectPublicKeyInfo. It explains a failure; it secures nothing. */
  uint8_t recipient[32];
};

#define PUDICA_ENVELOPE_MAX PUDICA_INPUT_MAX

#endif
