/* SPDX-License-Identifier: MIT */
/*
 * Sealed records: the one form in which a secret exists outside the engine.
 *
 *   record = header | public part | private part | tag
 *
 * Numbers are little-endian and fill fields of F bytes, where F depends on the shape.
 *
 *   shape        F              public part           private part
 *   RSA          128, 192, 256  n (2F), e (2F)        p, q, dp, dq, hp, hq, qinv
 *   EC           32, 48         x, y                  d
 *   master key   32             pudica_master_info    the key
 *
 * hp = 2^(24F) mod p, and hq likewise: from these an engine gets its own Montgomery constants with
 * one multiplication, whatever its limb size. qinv = 1/q mod p. Either prime may be the larger.
 *
 * A record is sealed under a 256-bit root key:
 *
 *   cipher key | MAC key = derive(root, label of the purpose, identifier)
 *   private part         = AES-256-CTR(cipher key, IV 0, plaintext)
 *   tag                  = AES-256-CMAC(MAC key, everything before the tag)
 *
 * derive(root, label, context) is 64 bytes of the counter-mode KDF of NIST SP 800-108 with
 * AES-256-CMAC: block i is CMAC(root, be32(i) | label | 0x00 | context | be32(512)), i = 1..4.
 */
#ifndef PUDICA_ENGINE_RECORD_H
#define PUDICA_ENGINE_RECORD_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PUDICA_MASTER_KEY_SIZE 32
#define PUDICA_IDENTIFIER_SIZE 16
#define PUDICA_TAG_SIZE 16
#define PUDICA_FIELD_MAX 256

/* Seven bytes each, so that the KDF's input is a whole number of AES blocks. */
#define PUDICA_LABEL_SIZE 7
#define PUDICA_LABEL_SIGNING_KEY "signing"
#define PUDICA_LABEL_IMPORT_KEY "imports"
#define PUDICA_LABEL_NEXT_MASTER "rotates"
#define PUDICA_LABEL_CHECK "checked"
#define PUDICA_LABEL_STORE_MAC "storage"
#define PUDICA_LABEL_CHECKPOINT "pausing"
#define PUDICA_LABEL_BLINDING "blinder"
#define PUDICA_LABEL_NONCE "ecnonce"
#define PUDICA_LABEL_NEW_KEY "newkeys"

enum pudica_purpose {
  PUDICA_PURPOSE_SIGNING_KEY = 1,
  PUDICA_PURPOSE_IMPORT_KEY = 2,  /* serves PUDICA_UNWRAP only; made by whoever initialises */
  PUDICA_PURPOSE_NEXT_MASTER = 3, /* made by whoever rotates; the engine never seals one */
};

/* An RSA key takes the smallest shape whose fields hold both primes. */
enum pudica_shape {
  PUDICA_SHAPE_RSA_2048 = 1,
  PUDICA_SHAPE_RSA_3072 = 2,
  PUDICA_SHAPE_RSA_4096 = 3,
  PUDICA_SHAPE_P256 = 4,
  PUDICA_SHAPE_P384 = 5,
  PUDICA_SHAPE_MASTER_KEY = 6,
};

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

#define PUDICA_RECORD_MAGIC "PDKR"
#define PUDICA_RECORD_VERSION 1

struct pudica_record_header {
  uint8_t magic[4];
  uint8_t version;
  uint8_t purpose;
  uint8_t shape;
  uint8_t reserved[5];                        /* zero */
  uint32_t epoch;                             /* of the master key that seals this record */
  uint8_t identifier[PUDICA_IDENTIFIER_SIZE]; /* random, and new at every sealing */
};

/* What is public about a master key. */
struct pudica_master_info {
  uint8_t check[PUDICA_TAG_SIZE]; /* the start of derive(key, PUDICA_LABEL_CHECK, 16 zero bytes) */
  uint32_t epoch;                 /* 1 for a new store, one more after each rotation */
  uint8_t reserved[12];           /* zero */
};

#define PUDICA_RECORD_MAX (32 + ((4 + PUDICA_RSA_FIELDS) * PUDICA_FIELD_MAX) + PUDICA_TAG_SIZE)
#define PUDICA_NEXT_MASTER_SIZE (32 + 32 + PUDICA_MASTER_KEY_SIZE + PUDICA_TAG_SIZE)

/* Byte counts and offsets within a record. */
struct pudica_record_layout {
  uint32_t field_size;
  uint32_t public_offset;
  uint32_t private_offset;
  uint32_t tag_offset;
  uint32_t size; /* 0 if the shape is unknown */
};

static inline struct pudica_record_layout pudica_record_layout_of(uint32_t shape) {
  static const struct {
    uint16_t field_size, public_fields, private_fields;
  } shapes[] = {
      {128, 4, PUDICA_RSA_FIELDS},
      {192, 4, PUDICA_RSA_FIELDS},
      {256, 4, PUDICA_RSA_FIELDS},
      {32, 2, 1},
      {48, 2, 1},
      {32, 1, 1},
  };
  struct pudica_record_layout layout = {0, 0, 0, 0, 0};

  if (shape < PUDICA_SHAPE_RSA_2048 || shape > PUDICA_SHAPE_MASTER_KEY) return layout;
  layout.field_size = shapes[shape - 1].field_size;
  layout.public_offset = sizeof(struct pudica_record_header);
  layout.private_offset =
      layout.public_offset + shapes[shape - 1].public_fields * layout.field_size;
  layout.tag_offset = layout.private_offset + shapes[shape - 1].private_fields * layout.field_size;
  layout.size = layout.tag_offset + PUDICA_TAG_SIZE;
  return layout;
}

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
 */
#define PUDICA_ENVELOPE_MAGIC "PDKE"
#define PUDICA_ENVELOPE_VERSION 1
#define PUDICA_IMPORT_SHAPE PUDICA_SHAPE_RSA_3072
#define PUDICA_KEM_SIZE 384

struct pudica_envelope_header {
  uint8_t magic[4];
  uint8_t version;
  uint8_t reserved[11]; /* zero */
  /* SHA-256 of the import key's SubjectPublicKeyInfo. It explains a failure; it secures nothing. */
  uint8_t recipient[32];
};

#define PUDICA_ENVELOPE_MAX (48 + PUDICA_KEM_SIZE + PUDICA_RECORD_MAX)

#ifdef __cplusplus
}
#endif

#endif
