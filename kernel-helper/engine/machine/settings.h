/* SPDX-License-Identifier: MIT */
/* How a core is set up, and what it counts. These structures cross the module's interface. */
#ifndef PUDICA_ENGINE_MACHINE_SETTINGS_H
#define PUDICA_ENGINE_MACHINE_SETTINGS_H

#include "types.h"

enum pudica_engine {
  PUDICA_ENGINE_PORTABLE = 1,
  PUDICA_ENGINE_AVX512 = 2, /* these two are the register engines */
  PUDICA_ENGINE_AVX2 = 3,
};

/* What this CPU and its operating system offer. */
enum pudica_cpu_feature {
  PUDICA_CPU_AES = 1 << 0,    /* AES-NI and SSE4.1: every engine needs them */
  PUDICA_CPU_ADX = 1 << 1,    /* MULX and ADX: they speed up the portable engine */
  PUDICA_CPU_AVX = 1 << 2,    /* there are upper register halves to clear */
  PUDICA_CPU_AVX512 = 1 << 3, /* AVX-512 IFMA, VAES and the rest that that engine uses */
  PUDICA_CPU_RTM = 1 << 4,    /* RTM, without RTM_ALWAYS_ABORT */
  PUDICA_CPU_HYPERVISOR = 1 << 5,
  PUDICA_CPU_AVX2 = 1 << 6,
  PUDICA_CPU_VAES = 1 << 7, /* it speeds up the AVX2 engine */
};

#define PUDICA_DEFAULT_STEP_US 50
#define PUDICA_DEFAULT_ABORT_LIMIT 200

struct pudica_settings {
  uint32_t engine;       /* a pudica_engine that `features` allow */
  uint32_t features;     /* pudica_cpu_features(), or fewer */
  uint32_t transactions; /* 1: every step is an RTM transaction; see pudica_probe_transactions */
  uint32_t step_us;      /* the longest step to plan, 1 to 1,000,000 */
  uint32_t abort_limit;  /* aborts in a row after which a job fails; at least 1 */
  uint32_t fixed_steps;  /* 1: keep the step length whatever the abort rate */
};

/* Totals for one core. Those from `starts` on stay zero without transactions. */
struct pudica_counters {
  uint64_t steps;
  uint64_t step_cycles;    /* TSC cycles in completed steps */
  uint64_t planned_cycles; /* the planner's estimate for them; a rising ratio shows contention */
  uint64_t starts;
  uint64_t commits;
  uint64_t aborts_conflict;
  uint64_t aborts_capacity;
  uint64_t aborts_explicit;
  uint64_t aborts_other;
  uint64_t committed_cycles;
  uint64_t wasted_cycles;
  uint64_t backoffs;
  uint64_t give_ups;
};

#endif
