/*
 * Each attempt at a step has a key of its own, derived from the master key. The step opens secret
 * memory in place with the key of the step before, lets the pod run, and seals with its own.
 */
#include "peapods/runtime/steps.h"

#include "engine/attempt.h"
#include "engine/host.h"
#include "engine/machine/bytes.h"
#include "engine/machine/interpreter.h"
#include "engine/machine/pace.h"
#include "engine/machine/sealing.h"
#include "engine/portable/aes.h"
#include "peapods/runtime/frame.h"
#include "peapods/runtime/pausing.h"

#define LABEL "peapods"
#define CANARY 0x73646f7061657021
#define RANDOM_COUNTERS (1ULL << 63)
#define ABORTS_PER_HALVING 4
#define ABORT_CAUSES 0x0d /* explicit, conflict and capacity, in what XBEGIN reports */

enum { OPENING, CLOSING };

struct pod_state pudica_pods;
struct pudica_pod_meter pudica_pod_meter;

/* At the far end of the frame's stack, so the frame hides and wipes it. */
static uint8_t* step_key(void) { return pudica_pods.core->arena.stack; }

/* New regions come last, so each page has the same counter in both directions. */
static size_t encipher_regions(bool sealing) {
  uint64_t counter = 0;
  size_t total = 0;

  for (struct region* region = &pudica_pods.arena; region; region = region->next) {
    if (sealing) region->sealed = true;
    if (!region->sealed) continue;
    for (uint8_t* at = region->begin; at < region->end; at += POD_PAGE) {
      pudica_aes_ctr(at, at, region->end - at < POD_PAGE ? region->end - at : POD_PAGE, counter++,
                     0);
    }
    total += region->end - region->begin;
  }
  return total;
}

void pudica_pod_draw(uint8_t* bytes, size_t size) {
  pudica_pod_clear_vectors(pudica_pods.core->step.flags);
  pudica_aes_load_key(step_key());
  pudica_aes_ctr(bytes, bytes, size, RANDOM_COUNTERS + pudica_pods.random_draws++, 0);
  pudica_pod_clear_vectors(pudica_pods.core->step.flags);
}

static void* new_stack(void) {
  uintptr_t* stack = (uintptr_t*)pudica_pods.middle - 2; /* aligned as after a call */

  *stack = (uintptr_t)pudica_pod_main;
  return stack - SWITCH_REGISTERS;
}

/* The pod's live frames are sealed with the rest. Whatever it left below them is wiped. */
static void retire_stack(void) {
  uint8_t* const deepest = (uint8_t*)pudica_pod_meter.stack_floor - STACK_SLACK;
  uint8_t* live = round_down(pudica_pods.pod_stack, PUDICA_POD_GRAIN);

  if (pudica_pods.request == REQUEST_DONE) {
    pudica_pods.pod_stack = NULL;
    live = (uint8_t*)pudica_pods.middle;
  }
  clear_bytes(deepest, live - deepest);
  pudica_pods.arena.begin = live;
}

uint32_t pudica_pod_machine(struct pudica_core* core) {
  struct pod_state* const pods = &pudica_pods;

  if (!pods->arena.sealed) pods->middle->canary = CANARY;
  pudica_aes_begin();
  pudica_aes_derive(&core->sealings[OPENING], READING_ROOT, CIPHER_KEY);
  encipher_regions(false);
  if (pods->middle->canary != CANARY) {
    encipher_regions(false);
    return PUDICA_KEY_LOST;
  }
  pudica_aes_derive(&core->sealings[CLOSING], READING_ROOT, CIPHER_KEY);
  pudica_aes_store_key(step_key());
  pudica_pod_clear_vectors(core->step.flags);

  if (!pods->pod_stack) pods->pod_stack = new_stack();
  pudica_pod_meter.stack_floor = (uintptr_t)pods->pod_stack;
  pudica_pod_switch(&pods->step_stack, pods->pod_stack);

  /* Now, so that the cipher's SSE does not follow the pod's AVX. */
  pudica_pod_clear_vectors(core->step.flags);
  retire_stack();
  pudica_aes_load_key(step_key());
  const size_t sealed = encipher_regions(true);
  if (sealed > pods->widest_step) pods->widest_step = sealed;
  return PUDICA_OK;
}

/* Against a mistake, such as a store through a pointer that the compiler lost sight of. */
static uint64_t checksum_of(const struct region* region) {
  uint64_t sum = 0;
  uint64_t weighted = 0;

  for (const uint8_t* at = region->begin; at < region->end; at += sizeof sum) {
    uint64_t word;

    __builtin_memcpy(&word, at, sizeof word);
    sum += word;
    weighted += sum;
  }
  return sum ^ (weighted << 29 | weighted >> 35);
}

/* Returns what keeps the call from beginning, if anything does. */
static const char* begin_call(void) {
  struct pod_state* const pods = &pudica_pods;

  for (const struct region* region = &pods->arena; region; region = region->next) {
    if (checksum_of(region) != region->checksum) {
      return "found that ordinary code has overwritten a secret; only a pod may write one";
    }
  }
  /* Fresh for each call, so two copies of a machine that resume from one snapshot share no key. */
  if (!pudica_host_random(&pods->mailbox, pods->context.identifier,
                          sizeof pods->context.identifier)) {
    return "got no random bytes from the kernel";
  }
  return NULL;
}

static void end_call(void) {
  for (struct region* region = &pudica_pods.arena; region; region = region->next) {
    region->checksum = checksum_of(region);
  }
}

static uint32_t attempt(struct pudica_core* core) {
  pudica_pods.context.attempt++;
  pudica_sealing_draw(core, CLOSING, LABEL, &pudica_pods.context, sizeof pudica_pods.context);
  core->step.flags &= ~FLAG_TRANSACTION;
  if (core->settings.transactions) core->step.flags |= FLAG_TRANSACTION;
  /* Even the shortest budget may write more than the cache holds, so the fuel sinks further. */
  const uint32_t halvings = pudica_pods.aborts / ABORTS_PER_HALVING;
  const uint32_t fuel = halvings < 32 ? core->budget >> halvings : 0;
  pudica_pod_meter.fuel = pudica_pods.splits ? fuel : INT64_MAX;
  return pudica_attempt_step(core, core->budget);
}

static enum pod_request after_abort(struct pudica_core* core, uint32_t outcome) {
  if (!pudica_keep_trying(core, ++pudica_pods.aborts, 0)) return REQUEST_GIVE_UP;
  if (outcome & ABORT_CAUSES) return REQUEST_SPLIT;
  return ++pudica_pods.blind_aborts % ABORTS_PER_PRELOAD ? REQUEST_SPLIT : REQUEST_PRELOAD;
}

static enum pod_request stop_for(const char* deed) {
  pudica_pods.deed = deed;
  return REQUEST_STOP;
}

static enum pod_request next_step(struct pudica_core* core) {
  const char* const hindrance = pudica_pods.pod_stack ? NULL : begin_call();

  if (hindrance) return stop_for(hindrance);
  const uint32_t outcome = attempt(core);
  if (outcome & STEP_ABORTED) return after_abort(core, outcome);
  if (outcome != PUDICA_OK) {
    return stop_for("found the key lost, as it is once a pod has run x87 or MMX instructions");
  }
  copy_bytes(&core->sealings[OPENING], &core->sealings[CLOSING], sizeof(struct sealing));
  pudica_pods.aborts = pudica_pods.blind_aborts = 0;
  if (pudica_pods.request == REQUEST_DONE) end_call();
  return pudica_pods.request;
}

void pudica_pod_run(void* unused) {
  (void)unused;
  do {
    pudica_pods.request = next_step(pudica_pods.core);
  } while (pudica_pods.request == REQUEST_SPLIT);
}

void pudica_pod_make_key(void* unused) {
  static const struct interpreter pod_interpreter = {.step = pudica_pod_step};
  struct pudica_core* const core = pudica_pods.core;

  (void)unused;
  core->interpreter = &pod_interpreter;
  core->budget = longest_budget(core);
  core->step.writes = whole_lines(core->arena.stack, &core->arena + 1);
  add_read(&core->step, pudica_pod_code, pudica_pod_code_end);
  pudica_sealing_draw(core, OPENING, LABEL, &pudica_pods.context, sizeof pudica_pods.context);

  pudica_pods.deed = "the kernel gives no random bytes for a key";
  if (pudica_host_random(core->host, step_key(), PUDICA_MASTER_KEY_SIZE)) {
    pudica_master_key_load(step_key());
    pudica_pods.deed = NULL;
  }
  clear_bytes(step_key(), PUDICA_MASTER_KEY_SIZE);
}
