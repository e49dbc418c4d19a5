/* SPDX-License-Identifier: MIT */
/* Cuts a program into steps, from public values alone. */
#ifndef PUDICA_ENGINE_MACHINE_PLAN_H
#define PUDICA_ENGINE_MACHINE_PLAN_H

#include "core.h"

/* Sets core->unit_cycles and core->step_overhead for the core's engine and geometry. */
void pudica_plan_estimate_costs(struct pudica_core *core);

/* Sets core->step, but for its counter, to as much from `start` on as fits core->budget. */
struct plan pudica_plan_step(struct pudica_core *core, struct cursor start);

#endif
