/* SPDX-License-Identifier: MIT */
/*
 * The engine: sealed key and numbers in, numbers out.
 *
 * It is freestanding and is built into the kernel module, where the master key is in DR0-DR3, and
 * into pudicad, where it is in MM0-MM3 of the calling thread. Whatever embeds it defines the
 * functions of host.h.
 */
#ifndef PUDICA_ENGINE_ENGINE_H
#define PUDICA_ENGINE_ENGINE_H

#include "record.h"

#ifdef __cplusplus
extern "C" {
#endif

enum pudica_engine {
  PUDICA_ENGINE_PORTABLE = 1,
  PUDICA_ENGINE_REGISTERS = 2,
};

/* What this CPU and its operating system offer. */
enum pudica_cpu_feature {
  PUDICA_CPU_AES = 1 << 0,       /* AES-NI and SSE4.1: both engines need them */
  PUDICA_CPU_ADX = 1 << 1,       /* MULX and ADX: they speed up the portable engine */
  PUDICA_CPU_AVX = 1 << 2,       /* there are upper register halves to clear */
  PUDICA_CPU_REGISTERS = 1 << 3, /* AVX-512 IFMA, VAES and the rest that the register engine uses */
  PUDICA_CPU_RTM = 1 << 4,       /* RTM, without RTM_ALWAYS_ABORT */
  PUDICA_CPU_HYPERVISOR = 1 << 5,
};

uint32_t pudica_cpu_features(void);

/* Numbers in `input` and `output` are big-endian. */
enum pudica_operation {
  /* key: an RSA signing key. input: m < n, as long as n. output: m^d mod n, as long as n. */
  PUDICA_RSA = 1,
  /* key: an EC signing key. input: the digest as a number of F bytes. output: r and s, F each. */
  PUDICA_ECDSA = 2,
  /* input: one byte, an EC pudica_shape. output: a new signing key's record. */
  PUDICA_GENERATE = 3,
  /* key: the import key. input: an envelope. output: the record of the key that it carries. */
  PUDICA_UNWRAP = 4,
  /*
   * input: PUDICA_MAC_INPUT_SIZE bytes. output: their AES-256-CMAC under the MAC key of
   * derive(master key, PUDICA_LABEL_STORE_MAC, 16 zero bytes). If `key` is a next-master record,
   * that master key is used instead.
   */
  PUDICA_MAC = 5,
  /* key: a next-master record. input: a signing or import key. output: it, under the next key. */
  PUDICA_RESEAL = 6,
  /*
   * key: a next-master record. Puts that key in this CPU's or thread's registers and updates the
   * core's pudica_master_info. The host runs it once on every core.
   */
  PUDICA_SWITCH = 7,
  /*
   * key: as for PUDICA_MAC. input: its input, then a tag. No output; PUDICA_BAD_KEY if the tag is
   * wrong. Comparing outside would put the right tag for a forgery where a memory reader finds it.
   */
  PUDICA_CHECK_MAC = 8,
};

#define PUDICA_MAC_INPUT_SIZE 64
#define PUDICA_KEY_MAX PUDICA_RECORD_MAX
#define PUDICA_INPUT_MAX PUDICA_ENVELOPE_MAX
#define PUDICA_OUTPUT_MAX PUDICA_RECORD_MAX

enum pudica_status {
  PUDICA_OK = 0,
  PUDICA_BAD_REQUEST = 1,  /* unknown operation, wrong size, or a number out of range */
  PUDICA_BAD_KEY = 2,      /* the record is malformed, of the wrong kind or not authentic */
  PUDICA_WRONG_EPOCH = 3,  /* the record names another master key */
  PUDICA_BAD_ENVELOPE = 4, /* malformed, damaged or made for another import key */
  PUDICA_FAULT = 5,        /* the result failed its check and was withheld */
  PUDICA_KEY_LOST = 6,     /* the registers do not hold the master key */
  PUDICA_CONTENDED = 7,    /* transactions kept aborting until the limit or the deadline */
  PUDICA_INTERRUPTED = 8,  /* the host refused a step */
};

struct pudica_job {
  uint32_t operation;
  uint32_t key_size;
  uint32_t input_size;
  uint32_t output_size; /* in: the room at `output`. out: the bytes written, 0 on failure */
  const uint8_t *key;
  const uint8_t *input;
  uint8_t *output;
  uint64_t deadline_ns; /* on pudica_host_now_ns's clock, 0 for none; bounds retries after aborts */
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

/* One core's arena, checkpoint and counters. It serves one job at a time. */
struct pudica_core;

#define PUDICA_CORE_SIZE 0x10000
#define PUDICA_CORE_ALIGNMENT 4096

/* Computes the public curve tables. Call it once, before anything below. */
void pudica_engine_init(void);

/*
 * Makes a core in PUDICA_CORE_SIZE bytes of aligned, resident memory. `host` is handed back to the
 * functions of host.h. Returns NULL if the settings are out of range or need missing features.
 */
PUDICA_MUST_USE struct pudica_core *pudica_core_init(void *memory,
                                                     const struct pudica_settings *settings,
                                                     void *host);

/* Names the master key that every step must find in the registers. */
void pudica_core_expect(struct pudica_core *core, const struct pudica_master_info *master);

/* Another thread may read the counters word by word while the core works. */
const struct pudica_counters *pudica_core_counters(const struct pudica_core *core);

/* Where the portable engine keeps secrets during a step. It is all zero between steps. */
const uint8_t *pudica_core_arena(const struct pudica_core *core, size_t *size);

/*
 * Moves the key from memory into this CPU's debug registers, or this thread's MMX registers, and
 * leaves it in no other register. A thread that holds it must run no x87 or MMX code, no signal
 * handler and nothing that saves the FPU state.
 */
void pudica_master_key_load(const uint8_t key[PUDICA_MASTER_KEY_SIZE]);
void pudica_master_key_wipe(void);

/* Runs a job to its end, step by step. It reads `key` and `input` once, before the first step. */
PUDICA_MUST_USE enum pudica_status pudica_run(struct pudica_core *core, struct pudica_job *job);

/* Whether a step commits as a transaction here. Needs PUDICA_CPU_RTM but no master key. */
PUDICA_MUST_USE bool pudica_probe_transactions(struct pudica_core *core);

/*
 * Known-answer tests of the core's engine. They load a test key, so run them before the real one is
 * loaded, and stay on one CPU meanwhile. Returns the name of the test that failed, or NULL.
 */
PUDICA_MUST_USE const char *pudica_self_test(struct pudica_core *core);

#ifdef __cplusplus
}
#endif

#endif
