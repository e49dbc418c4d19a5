/* SPDX-License-Identifier: MIT */
/* One try at a step, as a transaction if the core is set to use them, and what follows an abort. */
#ifndef PUDICA_ENGINE_ATTEMPT_H
#define PUDICA_ENGINE_ATTEMPT_H

#include "machine/core.h"

/*
 * Runs core->step, counts the result and adapts core->budget to it. Returns the step's status, or
 * STEP_ABORTED with what XBEGIN reported.
 */
uint32_t pudica_attempt_step(struct pudica_core *core, uint32_t planned_cycles);

/* Waits as `aborts` in a row call for. Returns false if it is time to give up instead. */
bool pudica_keep_trying(struct pudica_core *core, uint32_t aborts, uint64_t deadline_ns);

#endif
