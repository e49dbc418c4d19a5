/* SPDX-License-Identifier: MIT */
/*
 * Sealed records: the one form in which a secret exists outside the engine.
 *
 *   record = header | public part | private part | tag
 *
 * Numbers are little-endian and fill fields of F bytes, where F is a multiple of 16. The table of
 * key types gives each shape its F and its fields.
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
#ifndef PUDICA_ENGINE_MACHINE_RECORD_FORMAT_H
#define PUDICA_ENGINE_MACHINE_RECORD_FORMAT_H

#include "types.h"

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
#define PUDICA_LABEL_CANDIDATE "factors"
#define PUDICA_LABEL_TICKET "tickets"

enum pudica_purpose {
  PUDICA_PURPOSE_SIGNING_KEY = 1,
  PUDICA_PURPOSE_IMPORT_KEY = 2,  /* serves PUDICA_UNWRAP only; made by whoever initialises */
  PUDICA_PURPOSE_NEXT_MASTER = 3, /* made by whoever rotates; the engine never seals one */
};

#define PUDICA_RECORD_MAGIC "PDKR"
#define PUDICA_RECORD_VERSION 1

struct pudica_record_header {
  uint8_t magic[4];
  uint8_t version;
  uint8_t purpose;
  uint8_t shape;
  uint8_t bound;                              /* zero, but see algorithms/envelope.h */
  uint8_t reserved[4];                        /* zero */
  uint32_t epoch;                             /* of the master key that seals this record */
  uint8_t identifier[PUDICA_IDENTIFIER_SIZE]; /* new at every sealing */
};

/* What is public about a master key. */
struct pudica_master_info {
  uint8_t check[PUDICA_TAG_SIZE]; /* the start of derive(key, PUDICA_LABEL_CHECK, 16 zero bytes) */
  uint32_t epoch;                 /* 1 for a new store, one more after each rotation */
  uint8_t reserved[12];           /* zero */
};

#define PUDICA_RECORD_MAX (32 + (11 * PUDICA_FIELD_MAX) + PUDICA_TAG_SIZE)
#define PUDICA_NEXT_MASTER_SIZE (32 + 32 + PUDICA_MASTER_KEY_SIZE + PUDICA_TAG_SIZE)

/* Byte counts and offsets within a record. */
struct pudica_record_layout {
  uint32_t field_size;
  uint32_t public_offset;
  uint32_t private_offset;
  uint32_t tag_offset;
  uint32_t size; /* 0 if the shape is unknown */
};

static inline struct pudica_record_layout pudica_record_layout_with(uint32_t field_size,
                                                                    uint32_t public_fields,
                                                                    uint32_t private_fields) {
  struct pudica_record_layout layout;

  layout.field_size = field_size;
  layout.public_offset = sizeof(struct pudica_record_header);
  layout.private_offset = layout.public_offset + (public_fields * field_size);
  layout.tag_offset = layout.private_offset + (private_fields * field_size);
  layout.size = layout.tag_offset + PUDICA_TAG_SIZE;
  return layout;
}

/* The size of z, from which the machine extracts a transport key. */
#define PUDICA_KEM_SIZE 384

/* A job's key and output are at most a record, and its input a record with z and a header. */
#define PUDICA_KEY_MAX PUDICA_RECORD_MAX
#define PUDICA_INPUT_MAX (48 + PUDICA_KEM_SIZE + PUDICA_RECORD_MAX)
#define PUDICA_OUTPUT_MAX PUDICA_RECORD_MAX

#endif
