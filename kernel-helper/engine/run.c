// SPDX-License-Identifier: MIT
/* Drives jobs through their steps, and retries those that abort. */
#include "run.h"

#include "host.h"
#include "machine/interpreter.h"
#include "machine/pace.h"
#include "machine/plan.h"
#include "machine/program.h"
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

static uint32_t attempt_step(struct pudica_core *core, uint32_t planned_cycles) {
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

/* Waits as `aborts` in a row call for. Returns false if it is time to give up instead. */
static bool keep_trying(struct pudica_core *core, uint32_t aborts, uint64_t deadline_ns) {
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

/*
 * An attempt's counters say what it encrypts: the job, which names the key, and these five numbers
 * determine that. So two copies of a machine that restart from one snapshot can share a pad only
 * for equal plaintexts. No program has 2^16 units, and no step as many writes.
 */
static uint64_t first_counter(const struct pudica_core *core, uint64_t units_done,
                              uint32_t aborts) {
  return (uint64_t)core->interpreter->engine << 62 |
         (uint64_t)(core->geometry.digit_bits % 4) << 60 | (uint64_t)(aborts % 4096) << 48 |
         units_done << 32 | (uint64_t)core->step.units << 16;
}

static bool ends_first_of_two_acts(const struct pudica_core *core, struct cursor cursor) {
  return core->program.act_count == 2 && cursor.instruction == core->program.acts[0].end &&
         !cursor.repeats_done;
}

static uint32_t run_program(struct pudica_core *core, const struct request *request,
                            uint64_t deadline_ns) {
  struct cursor cursor = {0, 0};
  uint32_t units_done = 0;
  uint32_t aborts = 0;

  while (cursor.instruction < core->program.length) {
    const struct plan plan = pudica_plan_step(core, cursor);
    uint32_t outcome;

    if (!pudica_program_check(core, cursor.instruction, plan.end.instruction)) return PUDICA_FAULT;
    core->step.counter = first_counter(core, units_done, aborts);
    outcome = attempt_step(core, plan.cycles);
    if (outcome & STEP_ABORTED) {
      if (!keep_trying(core, ++aborts, deadline_ns)) return PUDICA_CONTENDED;
      continue;
    }
    if (outcome != PUDICA_OK) return outcome;
    cursor = plan.end;
    units_done += plan.units;
    aborts = 0;
    if (!ends_first_of_two_acts(core, cursor)) continue;
    for (uint32_t job = 0; job < request->recipe.jobs; job++)
      if (!request->operation->between_acts(core, request, job))
        return PUDICA_FAULT | job << STEP_JOB_SHIFT;
  }
  return PUDICA_OK;
}

static uint32_t status_in(uint32_t outcome) { return outcome % (1U << STEP_JOB_SHIFT); }

static uint32_t try_until_done(struct pudica_core *core, struct request *request,
                               uint64_t deadline_ns, const uint8_t *given) {
  for (uint32_t tries = 0; tries < TRIES; tries++) {
    uint8_t random[RANDOM_SIZE];
    uint32_t outcome;

    if (!given && !pudica_host_random(core->host, random, sizeof(random)))
      return PUDICA_INTERRUPTED;
    if (!pudica_request_begin(core, request, given ? given : random)) return PUDICA_BAD_REQUEST;
    outcome = run_program(core, request, deadline_ns);
    if (request->operation->proceed) outcome = request->operation->proceed(core, request, outcome);
    if (status_in(outcome) != STEP_AGAIN) return outcome;
  }
  return PUDICA_FAULT;
}

/* One job's haste must not make a group give up. */
static uint64_t latest_deadline(const struct pudica_job *jobs, uint32_t count) {
  uint64_t latest = 0;

  for (const struct pudica_job *job = jobs; job < jobs + count; job++) {
    if (!job->deadline_ns) return 0;
    if (job->deadline_ns > latest) latest = job->deadline_ns;
  }
  return latest;
}

/* A failed test ends the whole group's try, but it is held against one job. */
static bool concerns(uint32_t outcome, uint32_t job) {
  return outcome == PUDICA_OK || outcome == PUDICA_CONTENDED || job == outcome >> STEP_JOB_SHIFT;
}

/* Runs the first job with as many of the next as can join it, and leaves their number in `*count`.
 */
static uint32_t run_group(struct pudica_core *core, struct pudica_job *jobs, uint32_t *count,
                          const uint8_t *given) {
  struct request request;
  uint32_t outcome = pudica_request_accept(core, jobs, &request);
  uint32_t size = 1;

  if (outcome == PUDICA_OK) {
    while (size < *count && pudica_request_join(core, &jobs[size], &request)) size++;
    outcome = try_until_done(core, &request, latest_deadline(jobs, size), given);
  }
  for (uint32_t job = 0; job < size; job++) {
    if (outcome == PUDICA_OK)
      pudica_request_deliver(core, &request, job, &jobs[job]);
    else if (concerns(outcome, job))
      jobs[job].output_size = 0;
  }
  pudica_request_forget(core);
  *count = size;
  return outcome;
}

enum pudica_status pudica_run_with(struct pudica_core *core, struct pudica_job *job,
                                   const uint8_t *given) {
  uint32_t count = 1;

  return (enum pudica_status)run_group(core, job, &count, given);
}

enum pudica_status pudica_run(struct pudica_core *core, struct pudica_job *job) {
  return pudica_run_with(core, job, NULL);
}

/* The jobs that a group's outcome does not concern run again, by themselves. */
void pudica_run_jobs(struct pudica_core *core, struct pudica_job *jobs,
                     enum pudica_status *statuses, uint32_t count) {
  for (uint32_t first = 0, size = 0; first < count; first += size) {
    uint32_t outcome;

    size = count - first;
    outcome = run_group(core, jobs + first, &size, NULL);
    for (uint32_t job = 0; job < size; job++) {
      statuses[first + job] = concerns(outcome, job) ? (enum pudica_status)status_in(outcome)
                                                     : pudica_run(core, &jobs[first + job]);
    }
  }
}

/* Without a master key the step ends at the key check, but it commits all the same. */
bool pudica_probe_transactions(struct pudica_core *core) {
  const struct pudica_counters before = core->counters;
  const uint32_t transactions = core->settings.transactions;
  uint8_t tag[PUDICA_TAG_SIZE];
  struct pudica_job job = {.operation = PUDICA_MAC,
                           .input = core->numbers.zero,
                           .input_size = PUDICA_MAC_INPUT_SIZE,
                           .output = tag,
                           .output_size = sizeof(tag)};
  enum pudica_status status;

  if (!(core->settings.features & PUDICA_CPU_RTM)) return false;
  core->settings.transactions = 1;
  status = pudica_run(core, &job);
  core->settings.transactions = transactions;
  core->counters = before;
  core->budget = longest_budget(core);
  return status == PUDICA_OK || status == PUDICA_KEY_LOST;
}
