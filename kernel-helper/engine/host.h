/* SPDX-License-Identifier: MIT */
/* What the engine needs from the program that embeds it. None of it is called during a step. */
#ifndef PUDICA_ENGINE_HOST_H
#define PUDICA_ENGINE_HOST_H

#include "machine/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Fills `out` from the system's generator. A false return fails the job as PUDICA_INTERRUPTED. */
PUDICA_MUST_USE bool pudica_host_random(void *host, uint8_t *out, size_t size);

/*
 * These two bracket each attempt at a step: in between, the vector registers are the engine's and
 * nothing may save them to memory. A false return fails the job as PUDICA_INTERRUPTED, and
 * pudica_host_step_end is then not called.
 */
PUDICA_MUST_USE bool pudica_host_step_begin(void *host);
void pudica_host_step_end(void *host);

/* A monotonic clock, and a back-off. They are used only after a transaction aborts. */
uint64_t pudica_host_now_ns(void *host);
void pudica_host_sleep_ns(void *host, uint64_t duration);

#ifdef __cplusplus
}
#endif

#endif
