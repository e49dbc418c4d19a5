/* SPDX-License-Identifier: MIT */
/* The records that a job brings, and the one that it makes. */
#ifndef PUDICA_ENGINE_ALGORITHMS_RECORDS_H
#define PUDICA_ENGINE_ALGORITHMS_RECORDS_H

#include "algorithm.h"

/* As a purpose: a signing key or an import key. */
#define ANY_KEY 0

/* No master key has this epoch. */
#define ENVELOPE_EPOCH 0

/* Checks all of a job's key but its tag, and gives its type. */
enum pudica_status pudica_accept_key(struct pudica_core *core, uint32_t job, uint32_t purpose,
                                     const struct key_type **type);

/* The same for the record after `skip` bytes of the input, which the job is to seal anew. */
enum pudica_status pudica_accept_carried(struct pudica_core *core, struct request *request,
                                         uint32_t skip, uint32_t purpose, uint32_t epoch);

static inline bool asks_for_new_key(const struct pudica_core *core) {
  return core->input_size == 1 || core->input_size == 1 + PUDICA_OCCASION_SIZE;
}

/* These write what is known of the output beforehand. The first also derives a new key's bytes. */
void pudica_begin_new_record(struct pudica_core *core, const struct entropy *entropy);
void pudica_begin_carried_record(struct pudica_core *core, const struct entropy *entropy,
                                 uint32_t epoch);

#endif
