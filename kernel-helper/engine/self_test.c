/* SPDX-License-Identifier: MIT */
/*
 * Known-answer tests. The master key, the random bytes and every input are the start of the
 * sequence 0, 1, 2 and so on. The answers come from record.h's formulas, worked with OpenSSL.
 */
#include "bytes.h"
#include "run.h"
#include "self_test_key.h"

struct known_answer {
  const char *name;
  uint32_t operation;
  uint32_t input_size;
  uint8_t shape;      /* to generate; the next test signs with that key */
  const char *folded; /* the XOR of the output's 16-byte blocks */
};

static const char master_check[] =
    "\xad\xea\x4a\xc1\x40\xb3\xf8\xed\x01\x6f\x0a\xde\x25\xa2\x9d\x65";

static const struct known_answer known_answers[] = {
    {"MAC", PUDICA_MAC, PUDICA_MAC_INPUT_SIZE, 0,
     "\x1d\x2b\x68\x50\x4e\xc9\xaf\x2c\x23\x08\xe1\xeb\x3d\xa8\x16\x38"},
    {"P-256 key generation", PUDICA_GENERATE, 1, PUDICA_SHAPE_P256,
     "\x22\xfd\xe6\x3c\x60\x9e\x39\x52\xce\xff\x04\x65\x2d\x8d\x82\x35"},
    {"P-256 signature", PUDICA_ECDSA, 32, 0,
     "\xc2\x8e\x4e\xa3\x7b\x56\x50\x00\x76\x6c\x16\x8d\x36\x24\xb7\x8b"},
    {"P-384 key generation", PUDICA_GENERATE, 1, PUDICA_SHAPE_P384,
     "\x2a\xeb\x07\xc8\x0e\xa4\xd0\x57\xec\xe4\x12\x38\xa2\x3b\x06\x4c"},
    {"P-384 signature", PUDICA_ECDSA, 48, 0,
     "\x5c\xbc\x52\x66\xfa\x2d\x41\x96\xd0\x86\x03\xc0\x48\xfb\xa2\xa3"},
    {"RSA-2048", PUDICA_RSA, 256, 0,
     "\x3c\x2b\x56\xd0\x3b\xd3\x82\x7a\xf9\x58\x9e\x36\x70\xe0\xbe\x6a"},
};

/* The sequence, and the output of the last test. */
struct bench {
  union {
    uint8_t bytes[256];
    struct entropy entropy;
  } sequence;
  uint8_t output[256];
  uint32_t output_size;
};

static bool passes(struct pudica_core *core, struct bench *bench, const struct known_answer *test) {
  struct pudica_job job = {.operation = test->operation,
                           .input = test->shape ? &test->shape : bench->sequence.bytes,
                           .input_size = test->input_size,
                           .output = bench->output,
                           .output_size = sizeof(bench->output)};
  uint8_t folded[PUDICA_TAG_SIZE];

  if (test->operation == PUDICA_RSA) {
    job.key = (const uint8_t *)self_test_rsa_record;
    job.key_size = sizeof(self_test_rsa_record);
  } else if (test->operation == PUDICA_ECDSA) {
    job.key = bench->output;
    job.key_size = bench->output_size;
  }
  if (pudica_run_with(core, &job, &bench->sequence.entropy) != PUDICA_OK) return false;
  bench->output_size = job.output_size;
  clear_bytes(folded, sizeof(folded));
  for (uint32_t i = 0; i < job.output_size; i++) folded[i % sizeof(folded)] ^= bench->output[i];
  return !compare_numbers(folded, test->folded, sizeof(folded));
}

const char *pudica_self_test(struct pudica_core *core) {
  const uint32_t transactions = core->settings.transactions;
  const char *failed = NULL;
  struct bench bench;

  for (size_t i = 0; i < sizeof(bench.sequence.bytes); i++) bench.sequence.bytes[i] = (uint8_t)i;
  /* Nothing here is secret, and a busy host must not pass for a broken engine. */
  core->settings.transactions = 0;
  core->master.epoch = 1;
  copy_bytes(core->master.check, master_check, PUDICA_TAG_SIZE);
  pudica_master_key_load(bench.sequence.bytes);
  for (size_t i = 0; !failed && i < sizeof(known_answers) / sizeof(*known_answers); i++)
    if (!passes(core, &bench, &known_answers[i])) failed = known_answers[i].name;
  pudica_master_key_wipe();
  clear_bytes(&core->master, sizeof(core->master));
  clear_bytes(&core->counters, sizeof(core->counters));
  core->settings.transactions = transactions;
  return failed;
}
