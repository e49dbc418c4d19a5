/* SPDX-License-Identifier: MIT */
/* Runs the known-answer tests that the key types bring. */
#include "algorithms/catalog.h"
#include "machine/bytes.h"
#include "run.h"

static const char master_check[] =
    "\xad\xea\x4a\xc1\x40\xb3\xf8\xed\x01\x6f\x0a\xde\x25\xa2\x9d\x65";

struct bench {
  uint8_t sequence[256];
  uint8_t output[256];
  uint8_t key[384]; /* the last that was generated */
  uint32_t key_size;
};

static bool passes(struct pudica_core *core, struct bench *bench, uint8_t shape,
                   const struct known_answer *test) {
  const bool generates = test->operation == PUDICA_GENERATE;
  struct pudica_job job = {.operation = test->operation,
                           .key = test->key ? test->key : bench->key,
                           .key_size = test->key ? test->key_size : bench->key_size,
                           .input = generates ? &shape : bench->sequence,
                           .input_size = generates ? sizeof(shape) : test->input_size,
                           .output = generates ? bench->key : bench->output,
                           .output_size = generates ? sizeof(bench->key) : sizeof(bench->output)};
  uint8_t folded[PUDICA_TAG_SIZE];

  if (pudica_run_with(core, &job, bench->sequence) != PUDICA_OK) return false;
  if (generates) bench->key_size = job.output_size;
  clear_bytes(folded, sizeof(folded));
  for (uint32_t i = 0; i < job.output_size; i++) folded[i % sizeof(folded)] ^= job.output[i];
  return !compare_numbers(folded, test->folded, sizeof(folded));
}

static const char *first_failure(struct pudica_core *core, struct bench *bench,
                                 const struct key_type *type) {
  const struct known_answer *tests = type->parameters->known_answers;

  bench->key_size = 0;
  for (size_t i = 0; i < KNOWN_ANSWERS_MAX && tests[i].name; i++)
    if (!passes(core, bench, (uint8_t)type->shape, &tests[i])) return tests[i].name;
  return NULL;
}

const char *pudica_self_test(struct pudica_core *core) {
  const uint32_t transactions = core->settings.transactions;
  const char *failed = NULL;
  struct bench bench;

  for (size_t i = 0; i < sizeof(bench.sequence); i++) bench.sequence[i] = (uint8_t)i;
  /* Nothing here is secret, and a busy host must not pass for a broken engine. */
  core->settings.transactions = 0;
  core->master.epoch = 1;
  copy_bytes(core->master.check, master_check, PUDICA_TAG_SIZE);
  pudica_master_key_load(bench.sequence);
  for (const struct key_type *type = pudica_key_types; !failed && type->shape; type++)
    failed = first_failure(core, &bench, type);
  pudica_master_key_wipe();
  clear_bytes(&core->master, sizeof(core->master));
  clear_bytes(&core->counters, sizeof(core->counters));
  core->settings.transactions = transactions;
  return failed;
}
