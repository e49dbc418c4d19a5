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

#include "algorithms/operations.h"
#include "machine/settings.h"
#include "machine/status.h"
#include "record.h"

#ifdef __cplusplus
extern "C" {
#endif

uint32_t pudica_cpu_features(void);

/* Each takes a pudica_engine, or pudica_cpu_feature bits. */
bool pudica_engine_runs(uint32_t engine, uint32_t features);
const char *pudica_engine_name(uint32_t engine); /* NULL for a number that is none */
uint32_t pudica_best_engine(uint32_t features);  /* by protection, and then by speed */

struct pudica_job {
  uint32_t operation; /* a pudica_operation */
  uint32_t key_size;
  uint32_t input_size;
  uint32_t output_size; /* in: the room at `output`. out: the bytes written, 0 on failure */
  const uint8_t *key;
  const uint8_t *input;
  uint8_t *output;
  uint64_t deadline_ns; /* on pudica_host_now_ns's clock, 0 for none; bounds retries after aborts */
};

/* One core's arena, checkpoint and counters. It serves one call at a time. */
struct pudica_core;

#define PUDICA_CORE_SIZE 0x16000
#define PUDICA_CORE_ALIGNMENT 4096

/* Computes the key types' public tables. Call it once, before anything below. */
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

/*
 * Runs a job to its end, step by step. It reads `key` and `input` once, before the first step; only
 * a message for PUDICA_EDDSA is read again, and the job is a fault if that has changed.
 */
PUDICA_MUST_USE enum pudica_status pudica_run(struct pudica_core *core, struct pudica_job *job);

/* The most jobs that run side by side. */
#define PUDICA_GROUP_MAX 8

/*
 * The same for several jobs. In the AVX-512 engine, neighbours that sign with keys of one curve
 * run side by side, at a fraction of the cost. Each gets a status of its own all the same.
 */
void pudica_run_jobs(struct pudica_core *core, struct pudica_job *jobs,
                     enum pudica_status *statuses, uint32_t count);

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
