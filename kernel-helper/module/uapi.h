/* SPDX-License-Identifier: MIT */
/*
 * The interface of /dev/pudica, which only root may open.
 *
 * Each request starts with PUDICA_ABI_VERSION, and its reserved fields are
 * zero. Any of them can fail with EPROTO (another version), EINVAL (a field out
 * of range) or EFAULT. None returns a secret.
 */
#ifndef PUDICA_MODULE_UAPI_H
#define PUDICA_MODULE_UAPI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#include "../engine/engine.h"

#define PUDICA_DEVICE "/dev/pudica"
#define PUDICA_ABI_VERSION 1
#define PUDICA_STORE_ID_SIZE 16
#define PUDICA_BATCH_MAX 256

/*
 * What the first release's module lacks. A module stays loaded while the daemon
 * is upgraded around it, so the daemon asks. So can anyone: the same number is
 * in PUDICA_ABILITIES_FILE.
 */
enum pudica_ability {
	PUDICA_GENERATES_RSA = 1 << 0,
	PUDICA_CHECKS_ECDSA = 1 << 1,
	PUDICA_OPENS_BOUND_ENVELOPES = 1 << 2,
	PUDICA_GUARDS_HOST = 1 << 3, /* against SEV-ES, PEBS and the NMI watchdog */
	PUDICA_KNOWS_MORE_CURVES = 1 << 4, /* P-521, secp256k1 and Ed25519 */
	PUDICA_HAS_AVX2_ENGINE = 1 << 5,
	PUDICA_RECHECKS_RSA = 1 << 6, /* in the step that releases the result */
};

#define PUDICA_ABILITIES                                                             \
	(PUDICA_GENERATES_RSA | PUDICA_CHECKS_ECDSA | PUDICA_OPENS_BOUND_ENVELOPES | \
	 PUDICA_GUARDS_HOST | PUDICA_KNOWS_MORE_CURVES | PUDICA_HAS_AVX2_ENGINE |    \
	 PUDICA_RECHECKS_RSA)
#define PUDICA_ABILITIES_FILE "/sys/class/misc/pudica/abilities"

struct pudica_ioc_state {
	__u32 version;
	/* The rest is output. */
	__u32 features; /* pudica_cpu_feature bits; RTM only if a probe committed */
	__u32 cpus_with_key; /* 0: sealed, and `store` and `master` are zero */
	__u32 abilities; /* pudica_ability bits; zero on input, as the first release demands */
	__u8 store[PUDICA_STORE_ID_SIZE];
	struct pudica_master_info master;
};

struct pudica_ioc_cpu {
	__u32 version;
	__u32 cpu;
	/* The rest is output. */
	__u32 has_key; /* as of its last step: each step checks the registers */
	__u32 reserved;
	__u64 nmis; /* that landed in a step, whose saved registers were scrubbed */
	struct pudica_counters counters; /* since the settings last changed */
};

struct pudica_ioc_load {
	__u32 version;
	__u32 reserved;
	__u8 store[PUDICA_STORE_ID_SIZE]; /* only ever reported back */
	struct pudica_master_info master;
	__u8 key[PUDICA_MASTER_KEY_SIZE];
};

struct pudica_ioc_wipe {
	__u32 version;
	__u32 reserved;
};

/* A struct pudica_job with its status. Addresses are the caller's. */
struct pudica_ioc_job {
	__u32 operation; /* any pudica_operation but PUDICA_SWITCH */
	__u32 key_size;
	__u32 input_size;
	__u32 output_size; /* in: the room at `output`. out: the bytes written */
	__u64 key;
	__u64 input;
	__u64 output;
	__u64 deadline_ns; /* on CLOCK_MONOTONIC, 0 for none */
	__u32 status; /* out: a pudica_status */
	__u32 reserved;
};

/*
 * A batch names the master key and the settings that it expects, so that it
 * never runs under another caller's key or with less protection than it claims.
 */
struct pudica_ioc_run {
	__u32 version;
	__u32 count; /* 1 to PUDICA_BATCH_MAX */
	__u64 jobs; /* the address of `count` struct pudica_ioc_job */
	struct pudica_master_info master;
	struct pudica_settings settings; /* `features` at most those of the state */
};

struct pudica_ioc_switch {
	__u32 version;
	__u32 status; /* out: a pudica_status */
	__u8 record[PUDICA_NEXT_MASTER_SIZE];
};

#define PUDICA_IOC_TYPE 0xD7

#define PUDICA_IOC_STATE _IOWR(PUDICA_IOC_TYPE, 1, struct pudica_ioc_state)

/* ENODEV: that CPU has not been online since the module was loaded. */
#define PUDICA_IOC_CPU _IOWR(PUDICA_IOC_TYPE, 2, struct pudica_ioc_cpu)

/*
 * Puts the master key in the debug registers of every online CPU. Loading the
 * key that is already held gives it back to the CPUs that lack it.
 *
 * EEXIST: another key is held. EKEYREJECTED: `key` does not match `master`.
 * ENOSPC: a hardware breakpoint is in use. ENOTRECOVERABLE: the kernel cannot
 * be stopped from printing the registers, because ftrace is off.
 * EREMOTE: this is an SEV-ES guest whose debug registers are its host's.
 * EUSERS: KVM is loaded, and this CPU can run SEV-ES guests.
 * EADDRINUSE: the NMI watchdog or a profiler uses the performance counters.
 * ENOLCK: the kernel does not honour the reservation of this CPU's counters.
 */
#define PUDICA_IOC_LOAD _IOW(PUDICA_IOC_TYPE, 3, struct pudica_ioc_load)

/* Wipes the key on every CPU. Jobs under way fail at their next step. */
#define PUDICA_IOC_WIPE _IOW(PUDICA_IOC_TYPE, 4, struct pudica_ioc_wipe)

/*
 * Runs the jobs on the caller's CPU, in order or side by side. A job ends as PUDICA_KEY_LOST if
 * that CPU does not hold `master`; the state tells whether another one does.
 */
#define PUDICA_IOC_RUN _IOW(PUDICA_IOC_TYPE, 5, struct pudica_ioc_run)

/*
 * Replaces the master key on every CPU by the one in a next-master record.
 * With any status but PUDICA_OK no CPU has switched.
 */
#define PUDICA_IOC_SWITCH _IOWR(PUDICA_IOC_TYPE, 6, struct pudica_ioc_switch)

#endif
