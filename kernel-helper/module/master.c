// SPDX-License-Identifier: MIT
#include <linux/cpu.h>
#include <linux/mutex.h>
#include <linux/smp.h>

#include "cpu.h"
#include "guard.h"
#include "master.h"

static DEFINE_MUTEX(master_lock);
static u8 store[PUDICA_STORE_ID_SIZE];
static struct pudica_master_info master;
static bool suspended;

static unsigned int cpus_with_key(void)
{
	unsigned int cpu, count = 0;

	for_each_online_cpu(cpu)
		count += pudica_cpu_has_key(cpu);
	return count;
}

void pudica_master_report(struct pudica_ioc_state *state)
{
	mutex_lock(&master_lock);
	*state = (struct pudica_ioc_state){
		.version = PUDICA_ABI_VERSION,
		.features = pudica_cpus_features(),
		.cpus_with_key = cpus_with_key(),
		.abilities = PUDICA_ABILITIES,
	};
	if (state->cpus_with_key) {
		memcpy(state->store, store, sizeof(store));
		state->master = master;
	}
	mutex_unlock(&master_lock);
}

static void wipe(void)
{
	on_each_cpu(pudica_cpu_wipe, NULL, true);
	pudica_guard_lower();
}

static int load_everywhere(struct pudica_ioc_load *request)
{
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		int status = smp_call_on_cpu(cpu, pudica_cpu_load, request, false);

		if (status != PUDICA_OK)
			return status == PUDICA_KEY_LOST ? -EKEYREJECTED : -EIO;
	}
	memcpy(store, request->store, sizeof(store));
	master = request->master;
	return 0;
}

int pudica_master_load(struct pudica_ioc_load *request)
{
	bool held;
	int error;

	cpu_hotplug_disable();
	mutex_lock(&master_lock);
	held = cpus_with_key();
	if (suspended)
		error = -EBUSY;
	else if (held && (memcmp(store, request->store, sizeof(store)) ||
			  memcmp(&master, &request->master, sizeof(master))))
		error = -EEXIST;
	else
		error = pudica_guard_raise(true) ?: load_everywhere(request);
	if (error && !held)
		wipe();
	mutex_unlock(&master_lock);
	cpu_hotplug_enable();
	return error;
}

void pudica_master_wipe(void)
{
	mutex_lock(&master_lock);
	wipe();
	mutex_unlock(&master_lock);
}

enum pudica_status pudica_master_switch(u8 record[PUDICA_NEXT_MASTER_SIZE])
{
	enum pudica_status status = PUDICA_KEY_LOST;
	unsigned int cpu;

	cpu_hotplug_disable();
	mutex_lock(&master_lock);
	for_each_online_cpu(cpu) {
		enum pudica_status here = smp_call_on_cpu(cpu, pudica_cpu_switch, record, false);

		/* The first CPU with a key decides. After it, a CPU follows or loses its key. */
		if (status == PUDICA_KEY_LOST)
			status = here;
		else if (here != PUDICA_OK)
			smp_call_function_single(cpu, pudica_cpu_wipe, NULL, true);
		if (status != PUDICA_OK && status != PUDICA_KEY_LOST)
			break;
	}
	if (status == PUDICA_OK)
		master = *pudica_next_master(record);
	mutex_unlock(&master_lock);
	cpu_hotplug_enable();
	return status;
}

void pudica_master_suspend(void)
{
	mutex_lock(&master_lock);
	suspended = true;
	wipe();
	mutex_unlock(&master_lock);
}

void pudica_master_resume(void)
{
	mutex_lock(&master_lock);
	suspended = false;
	mutex_unlock(&master_lock);
}

int pudica_master_self_test(void)
{
	int error;

	cpu_hotplug_disable();
	error = pudica_guard_raise(false);
	if (!error)
		error = smp_call_on_cpu(cpumask_first(cpu_online_mask), pudica_cpu_self_test, NULL,
					false);
	pudica_guard_lower();
	cpu_hotplug_enable();
	return error;
}
