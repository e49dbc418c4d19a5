// SPDX-License-Identifier: MIT
#include "attempt.h"

#include "host.h"
#include "machine/interpreter.h"
#include "machine/pace.h"
#include "machine/testing.h"

#define ABORTS_PER_BACKOFF 5
#define FIRST_BACKOFF_NS 2000ULL
#define BACKOFF_DOUBLINGS 9
#define PAGE_BYTES 4096

/* What XBEGIN reports. */
#define ABORT_EXPLICIT 1
#define ABORT_CONFLICT 4
#define ABORT_CAPACITY 8

#ifdef PUDICA_TESTING
struct pudica_test_hooks pudica_test_hooks;
#endif

static uint64_t read_cycles(void) {
  uint32_t low;
  uint32_t high;

  __asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
  return (uint64_t)high << 32 | low;
}

/* A page fault aborts a transaction and is then forgotten, so take any before it begins. */
static void touch_pages(const struct step *step) {
  for (uint32_t i = 0; i < step->read_ranges; i++) {
    const struct range *range = &step->reads[i];

    for (const volatile uint8_t *at = range->begin; at < range->end; at += PAGE_BYTES) (void)*at;
    (void)range->end[-1];
  }
  for (const volatile uint8_t *at = step->writes.begin; at < step->writes.end; at += PAGE_BYTES)
    *(volatile uint8_t *)at = *at;
  ((volatile uint8_t *)step->writes.end)[-1] = step->writes.end[-1];
}

/* `*cycles` comes in as the planner's estimate and goes out as measured. */
static uint32_t timed_step(struct pudica_core *core, uint64_t *cycles) {
  uint64_t start;
  uint32_t outcome;

#ifdef PUDICA_TESTING
  if (pudica_test_hooks.aborts) {
    if (pudica_test_hooks.aborts(core->host, &outcome, cycles)) return STEP_ABORTED | outcome;
    core->step.flags &= ~(uint32_t)FLAG_TRANSACTION;
    return core->interpreter->step(core);
  }
#endif
  start = read_cycles();
  outcome = core->interpreter->step(core);
  *cycles = read_cycles() - start;
  return outcome;
}

static void count_abort(struct pudica_counters *counters, uint32_t outcome, uint64_t cycles) {
  if (outcome & ABORT_EXPLICIT)
    counters->aborts_explicit++;
  else if (outcome & ABORT_CONFLICT)
    counters->aborts_conflict++;
  else if (outcome & ABORT_CAPACITY)
    counters->aborts_capacity++;
  else
    counters->aborts_other++;
  counters->wasted_cycles += cycles;
}

uint32_t pudica_attempt_step(struct pudica_core *core, uint32_t planned_cycles) {
  struct pudica_counters *counters = &core->counters;
  const bool transaction = core->settings.transactions;
  uint64_t cycles = planned_cycles;
  uint32_t outcome;

  if (!pudica_host_step_begin(core->host)) return PUDICA_INTERRUPTED;
  if (transaction) touch_pages(&core->step);
  outcome = timed_step(core, &cycles);
  pudica_host_step_end(core->host);

  if (transaction) counters->starts++;
  if (outcome & STEP_ABORTED) {
    count_abort(counters, outcome, cycles);
    pace_after_abort(core, planned_cycles);
    return outcome;
  }
  if (transaction) {
    counters->commits++;
    counters->committed_cycles += cycles;
    pace_after_commit(core);
  }
  /* A step that failed stopped early, and says nothing of the core's speed. */
  if (outcome == PUDICA_OK) {
    counters->steps++;
    counters->step_cycles += cycles;
    counters->planned_cycles += planned_cycles;
  }
  return outcome;
}

bool pudica_keep_trying(struct pudica_core *core, uint32_t aborts, uint64_t deadline_ns) {
  const uint64_t now = pudica_host_now_ns(core->host);
  const uint32_t doublings = aborts / ABORTS_PER_BACKOFF;
  uint64_t pause;

  if (aborts >= core->settings.abort_limit || (deadline_ns && now >= deadline_ns)) {
    core->counters.give_ups++;
    return false;
  }
  if (aborts % ABORTS_PER_BACKOFF) return true;
  /* The jitter keeps retries from locking on to a periodic disturbance. */
  pause = FIRST_BACKOFF_NS << (doublings < BACKOFF_DOUBLINGS ? doublings : BACKOFF_DOUBLINGS);
  pause -= ((read_cycles() * 0x9e3779b97f4a7c15ULL) >> 32) % (pause / 2);
  if (deadline_ns && pause > deadline_ns - now) pause = deadline_ns - now;
  core->counters.backoffs++;
  pudica_host_sleep_ns(core->host, pause);
  return true;
}
