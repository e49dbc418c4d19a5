/* SPDX-License-Identifier: MIT */
/* Says where each record of a job lies, and how its keys are derived. */
#ifndef PUDICA_ENGINE_MACHINE_SEALING_H
#define PUDICA_ENGINE_MACHINE_SEALING_H

#include "core.h"

#define HEADER_SIZE ((uint32_t)sizeof(struct pudica_record_header))

/* What the system's generator gives to one try at a job. */
#define RANDOM_SIZE 32

/*
 * A hash of those bytes and every job of the group, so two different groups share none of it even
 * if the generator repeats itself. It is public: secrets are derived from it.
 */
struct entropy {
  uint8_t operation[PUDICA_IDENTIFIER_SIZE]; /* names the checkpoint's key */
  uint8_t record[PUDICA_IDENTIFIER_SIZE];    /* names the record that the job makes */
  uint8_t seed[32];
};

static inline const struct pudica_record_header *header_at(const struct pudica_core *core,
                                                           uint32_t offset) {
  return (const struct pudica_record_header *)((const uint8_t *)core + offset);
}

static inline const uint8_t *key_of(const struct pudica_core *core, size_t job) {
  return core->key + (job * core->key_size);
}

static inline const uint8_t *input_of(const struct pudica_core *core, size_t job) {
  return core->input + (job * core->input_size);
}

/* A derivation's context is a multiple of 16 bytes, and at most this. */
#define CONTEXT_MAX (sizeof(((struct sealing *)NULL)->kdf_input) - 16)

/* Makes sealing `index` describe the record at `offset` in the core. */
void pudica_sealing_describe(struct pudica_core *core, uint32_t index, uint32_t offset,
                             struct pudica_record_layout layout);

/* Makes sealing `index` one from which programs fetch derived secret bytes, two fields at most. */
void pudica_sealing_draw(struct pudica_core *core, uint32_t index, const char *label,
                         const void *context, uint32_t context_size);

/* Makes sealing `index` describe `size` bytes at `offset` in the core, which a tag follows. */
void pudica_sealing_authenticate(struct pudica_core *core, uint32_t index, const char *label,
                                 uint32_t offset, uint32_t size);

/*
 * Gives a try at the core's job its entropy, and names the keys that every try derives.
 * SEALING_RANDOM gives blinding values unless the operation then names another use, so it never
 * gives the bytes of an earlier try.
 */
void pudica_sealing_begin(struct pudica_core *core, const uint8_t random[RANDOM_SIZE],
                          struct entropy *entropy);

#endif
