/* SPDX-License-Identifier: MIT */
#ifndef PUDICA_ENGINE_RUN_H
#define PUDICA_ENGINE_RUN_H

#include "request.h"

/* pudica_run with the random bytes given, if not NULL. Only a known-answer test may give them. */
enum pudica_status pudica_run_with(struct pudica_core *core, struct pudica_job *job,
                                   const uint8_t *given);

#endif
