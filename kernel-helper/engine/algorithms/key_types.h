/* SPDX-License-Identifier: MIT */
/*
 * The table of key types. Whatever depends on a key's type is in its row, or reached through it.
 *
 *   algorithm    public part           private part
 *   RSA          n (2F), e (2F)        p, q, dp, dq, hp, hq, qinv
 *   ECDSA        x, y                  d
 *   EdDSA        x, y                  the scalar, as expanded from a seed or reduced
 *   master key   pudica_master_info    the key
 *
 * An RSA key takes the smallest shape whose fields hold both primes, either of which may be the
 * larger. qinv = 1/q mod p. hp = 2^(24F) mod p, and hq likewise: from these an engine gets its own
 * Montgomery constants with one multiplication, whatever its limb size.
 */
#ifndef PUDICA_ENGINE_ALGORITHMS_KEY_TYPES_H
#define PUDICA_ENGINE_ALGORITHMS_KEY_TYPES_H

#include "../machine/record_format.h"

/*
 * A row has the shape and the number that records store; F; the counts of public and private
 * fields; the purpose of such a key; and the struct algorithm and struct parameters of algorithm.h.
 * The machine's geometry follows from F.
 */
/* clang-format off */
#define PUDICA_KEY_TYPES(ROW)                                                                    \
  ROW(PUDICA_SHAPE_MASTER_KEY, 6,  32, 1, 1, NEXT_MASTER, pudica_master_key, pudica_aes_256)     \
  ROW(PUDICA_SHAPE_RSA_2048,   1, 128, 4, 7, SIGNING_KEY, pudica_rsa,        pudica_rsa_2048)    \
  ROW(PUDICA_SHAPE_RSA_3072,   2, 192, 4, 7, SIGNING_KEY, pudica_rsa,        pudica_rsa_longer)  \
  ROW(PUDICA_SHAPE_RSA_4096,   3, 256, 4, 7, SIGNING_KEY, pudica_rsa,        pudica_rsa_longer)  \
  ROW(PUDICA_SHAPE_P256,       4,  32, 2, 1, SIGNING_KEY, pudica_ecdsa,      pudica_p256)        \
  ROW(PUDICA_SHAPE_P384,       5,  48, 2, 1, SIGNING_KEY, pudica_ecdsa,      pudica_p384)        \
  ROW(PUDICA_SHAPE_P521,       7,  80, 2, 1, SIGNING_KEY, pudica_ecdsa,      pudica_p521)        \
  ROW(PUDICA_SHAPE_SECP256K1,  8,  32, 2, 1, SIGNING_KEY, pudica_ecdsa,      pudica_secp256k1)   \
  ROW(PUDICA_SHAPE_ED25519,    9,  32, 2, 1, SIGNING_KEY, pudica_eddsa,      pudica_ed25519)
/* clang-format on */

/* A key of this shape may be an import key instead. */
#define PUDICA_IMPORT_SHAPE PUDICA_SHAPE_RSA_3072

#define PUDICA_ROW(shape, number, ...) shape = (number),
enum pudica_shape { PUDICA_KEY_TYPES(PUDICA_ROW) };
#undef PUDICA_ROW

enum pudica_rsa_field {
  PUDICA_RSA_P,
  PUDICA_RSA_Q,
  PUDICA_RSA_DP,
  PUDICA_RSA_DQ,
  PUDICA_RSA_HP,
  PUDICA_RSA_HQ,
  PUDICA_RSA_QINV,
  PUDICA_RSA_FIELDS,
};

static inline struct pudica_record_layout pudica_record_layout_of(uint32_t shape) {
  const struct pudica_record_layout unknown = {0, 0, 0, 0, 0};

#define PUDICA_ROW(name, number, field_size, public_fields, private_fields, ...) \
  if (shape == (name)) return pudica_record_layout_with(field_size, public_fields, private_fields);
  PUDICA_KEY_TYPES(PUDICA_ROW)
#undef PUDICA_ROW
  return unknown;
}

#endif
