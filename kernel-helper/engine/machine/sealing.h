/* SPDX-License-Identifier: MIT */
/* Says where each record of a job lies, and how its keys are derived. */
#ifndef PUDICA_ENGINE_MACHINE_SEALING_H
#define PUDICA_ENGINE_MACHINE_SEALING_H

#include "core.h"

#define HEADER_SIZE ((uint32_t)sizeof(struct pudica_record_header))

/* The random bytes of one try at a job. They are public: secrets are derived from them. */
struct entropy {
  uint8_t operation[PUDICA_IDENTIFIER_SIZE]; /* names the checkpoint's key */
  uint8_t record[PUDICA_IDENTIFIER_SIZE];    /* names the record that the job makes */
  uint8_t seed[32];
};

static inline const struct pudica_record_header *header_at(const struct pudica_core *core,
                                                           uint32_t offset) {
  return (const struct pudica_record_header *)((const uint8_t *)core + offset);
}

/* The context is a multiple of 16 bytes, and at most CONTEXT_MAX. */
#define CONTEXT_MAX (sizeof(((struct sealing *)NULL)->kdf_input) - 16)
void pudica_sealing_derive(struct sealing *sealing, const char *label, const void *context,
                           uint32_t context_size);

/* Makes sealing `index` describe the record at `offset` in the core. */
void pudica_sealing_describe(struct pudica_core *core, uint32_t index, uint32_t offset,
                             struct pudica_record_layout layout);

/*
 * Names the keys that every try at a job derives. SEALING_RANDOM gives blinding values unless the
 * operation then names another use, so it never gives the bytes of an earlier try.
 */
void pudica_sealing_begin(struct pudica_core *core, const struct entropy *entropy);

#endif
