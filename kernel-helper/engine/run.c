// SPDX-License-Identifier: MIT
/* Drives jobs through their steps, and retries those that abort. */
#include "run.h"

#include "attempt.h"
#include "host.h"
#include "machine/interpreter.h"
#include "machine/pace.h"
#include "machine/plan.h"
#include "machine/program.h"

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
    outcome = pudica_attempt_step(core, plan.cycles);
    if (outcome & STEP_ABORTED) {
      if (!pudica_keep_trying(core, ++aborts, deadline_ns)) return PUDICA_CONTENDED;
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
