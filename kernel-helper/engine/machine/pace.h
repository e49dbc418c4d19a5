/* SPDX-License-Identifier: MIT */
/*
 * The length of steps, which follows the abort rate.
 *
 * An abort takes a quarter off the budget and a commit adds 1/64. They balance when about one
 * attempt in twenty aborts, halfway through on average, whatever causes the aborts and however
 * often.
 */
#ifndef PUDICA_ENGINE_MACHINE_PACE_H
#define PUDICA_ENGINE_MACHINE_PACE_H

#include "core.h"

/* Budgets are in the planner's cycles, of which this many make a microsecond. */
#define CYCLES_PER_US 3000
#define SHORTEST_BUDGET 3000

static inline uint32_t longest_budget(const struct pudica_core *core) {
  return core->settings.step_us * CYCLES_PER_US;
}

static inline void pace_after_commit(struct pudica_core *core) {
  const uint32_t longer = core->budget + (core->budget / 64);

  core->budget = longer < longest_budget(core) ? longer : longest_budget(core);
}

/* Shortens from the step that aborted, which may have been well under the budget. */
static inline void pace_after_abort(struct pudica_core *core, uint32_t planned_cycles) {
  const uint32_t shorter = (planned_cycles < core->budget ? planned_cycles : core->budget) / 4 * 3;

  if (!core->settings.fixed_steps)
    core->budget = shorter > SHORTEST_BUDGET ? shorter : SHORTEST_BUDGET;
}

#endif
