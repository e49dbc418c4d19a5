/* SPDX-License-Identifier: MIT */
/* One engine core for each CPU, and that CPU's copy of the master key. */
#ifndef PUDICA_MODULE_CPU_H
#define PUDICA_MODULE_CPU_H

#include "uapi.h"

/* Gives each CPU a core as it comes online, and wipes its key as it leaves. */
int pudica_cpus_init(void);
void pudica_cpus_exit(void);

/* What a batch may ask for. RTM is there only after a self-test whose probe committed. */
u32 pudica_cpus_features(void);

bool pudica_cpu_has_key(unsigned int cpu);
int pudica_cpu_report(struct pudica_ioc_cpu *report);

/* Runs jobs of `batch` on the caller's CPU, and gives each its status or returns a negative errno.
 */
int pudica_cpu_run(const struct pudica_ioc_run *batch, struct pudica_job *jobs,
		   enum pudica_status *statuses, u32 count);

/* Wipes this CPU's key, if it has one. Interrupts are off. */
void pudica_cpu_wipe(void *unused);

/* Wipes key and arena of a CPU that is stopping for good, perhaps in the middle of a step. */
void pudica_cpu_halt(void);

/* The next three are for smp_call_on_cpu(), with the guard raised. */

/* Tests every engine that this CPU can run, before any key is loaded. Returns an errno. */
int pudica_cpu_self_test(void *unused);

/* Takes a struct pudica_ioc_load. Returns a pudica_status; a failure leaves no key. */
int pudica_cpu_load(void *request);

/* Takes a next-master record. Returns a pudica_status; a failure leaves the old key. */
int pudica_cpu_switch(void *record);

/* What a next-master record says of its key: true once the engine has accepted the record. */
static inline const struct pudica_master_info *pudica_next_master(const u8 *record)
{
	return (const void *)(record + sizeof(struct pudica_record_header));
}

#endif
