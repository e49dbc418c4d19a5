// SPDX-License-Identifier: MIT
#include <linux/cpuhotplug.h>
#include <linux/delay.h>
#include <linux/mutex.h>
#include <linux/nospec.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/vmalloc.h>

#include "../engine/host.h"
#include "cpu.h"
#include "step.h"

struct pudica_cpu {
	struct mutex lock; /* one job at a time; covers `settings` and `master` */
	void *memory;
	struct pudica_core *core;
	struct pudica_settings settings;
	struct pudica_master_info master;
	bool has_key; /* changed only by this CPU */
};

static DEFINE_PER_CPU(struct pudica_cpu, cpus);
static enum cpuhp_state hotplug_state;
static u32 features;

bool pudica_host_random(void *host, u8 *out, size_t size)
{
	return get_random_bytes_wait(out, size) == 0;
}

bool pudica_host_step_begin(void *host)
{
	struct pudica_cpu *cpu = host;

	if (fatal_signal_pending(current))
		return false;

	/* A wipe arrives as an interrupt, so this answer holds until the step ends. */
	pudica_step_enter();
	if (cpu->has_key)
		return true;
	pudica_step_leave();
	return false;
}

void pudica_host_step_end(void *host)
{
	pudica_step_leave();
	cond_resched();
}

u64 pudica_host_now_ns(void *host)
{
	return ktime_get_ns();
}

void pudica_host_sleep_ns(void *host, u64 duration)
{
	fsleep(DIV_ROUND_UP_ULL(duration, NSEC_PER_USEC));
}

void pudica_cpu_wipe(void *unused)
{
	struct pudica_cpu *cpu = this_cpu_ptr(&cpus);

	/* Without a key, the registers may be a debugger's. */
	if (cpu->has_key)
		pudica_master_key_wipe();
	WRITE_ONCE(cpu->has_key, false);
}

static void drop_key(void)
{
	local_irq_disable();
	pudica_cpu_wipe(NULL);
	local_irq_enable();
}

void pudica_cpu_halt(void)
{
	struct pudica_cpu *cpu = this_cpu_ptr(&cpus);
	unsigned long stack_offset = current_stack_pointer - (unsigned long)cpu->memory;

	pudica_cpu_wipe(NULL);
	pudica_step_abandon();
	/* After a fault inside a step, this very call runs on the arena's stack. */
	if (cpu->memory && stack_offset >= PUDICA_CORE_SIZE)
		memzero_explicit(cpu->memory, PUDICA_CORE_SIZE);
}

static int configure(struct pudica_cpu *cpu, const struct pudica_settings *settings)
{
	struct pudica_core *core = pudica_core_init(cpu->memory, settings, cpu);

	if (!core)
		return -EINVAL;
	pudica_core_expect(core, &cpu->master);
	cpu->settings = *settings;
	/* Pairs with pudica_cpu_report(), which takes no lock. */
	smp_store_release(&cpu->core, core);
	return 0;
}

static struct pudica_settings default_settings(void)
{
	return (struct pudica_settings){
		.engine = pudica_best_engine(features),
		.features = features,
		.transactions = !!(features & PUDICA_CPU_RTM),
		.step_us = PUDICA_DEFAULT_STEP_US,
		.abort_limit = PUDICA_DEFAULT_ABORT_LIMIT,
	};
}

static enum pudica_status judge(struct pudica_cpu *cpu, enum pudica_status status)
{
	if (status == PUDICA_INTERRUPTED && !READ_ONCE(cpu->has_key))
		return PUDICA_KEY_LOST;
	/* Three of the four registers may still be good: they go too. */
	if (status == PUDICA_KEY_LOST)
		drop_key();
	return status;
}

static enum pudica_status run(struct pudica_cpu *cpu, struct pudica_job *job)
{
	return judge(cpu, pudica_run(cpu->core, job));
}

static int run_for_batch(struct pudica_cpu *cpu, const struct pudica_ioc_run *batch,
			 struct pudica_job *jobs, enum pudica_status *statuses, u32 count)
{
	int error;
	u32 i;

	if (!READ_ONCE(cpu->has_key) || memcmp(&cpu->master, &batch->master, sizeof(cpu->master)))
		return 0;
	if (memcmp(&cpu->settings, &batch->settings, sizeof(cpu->settings))) {
		error = configure(cpu, &batch->settings);
		if (error)
			return error;
	}

	pudica_run_jobs(cpu->core, jobs, statuses, count);
	for (i = 0; i < count; i++)
		statuses[i] = judge(cpu, statuses[i]);
	if (!READ_ONCE(cpu->has_key))
		pr_notice("CPU %d no longer holds the master key\n", raw_smp_processor_id());
	return 0;
}

int pudica_cpu_run(const struct pudica_ioc_run *batch, struct pudica_job *jobs,
		   enum pudica_status *statuses, u32 count)
{
	struct pudica_cpu *cpu;
	int error = 0;
	u32 i;

	for (i = 0; i < count; i++)
		statuses[i] = PUDICA_KEY_LOST;
	/* The jobs may sleep between steps, but they must wake beside their core. */
	migrate_disable();
	cpu = this_cpu_ptr(&cpus);
	if (READ_ONCE(cpu->has_key)) {
		error = mutex_lock_killable(&cpu->lock);
		if (!error) {
			error = run_for_batch(cpu, batch, jobs, statuses, count);
			mutex_unlock(&cpu->lock);
		}
	}
	migrate_enable();
	return error;
}

/* Any job checks the registers against cpu->master, and a MAC is the shortest. */
static enum pudica_status check_key(struct pudica_cpu *cpu)
{
	static const u8 input[PUDICA_MAC_INPUT_SIZE];
	u8 tag[PUDICA_TAG_SIZE];
	struct pudica_job job = {
		.operation = PUDICA_MAC,
		.input = input,
		.input_size = sizeof(input),
		.output = tag,
		.output_size = sizeof(tag),
	};

	return run(cpu, &job);
}

int pudica_cpu_load(void *request)
{
	const struct pudica_ioc_load *load = request;
	struct pudica_cpu *cpu = this_cpu_ptr(&cpus);
	enum pudica_status status = PUDICA_OK;

	mutex_lock(&cpu->lock);
	/* A good key is never overwritten: the one offered may be wrong. */
	if (cpu->has_key && check_key(cpu) != PUDICA_KEY_LOST)
		goto out;

	cpu->master = load->master;
	pudica_core_expect(cpu->core, &cpu->master);
	pudica_step_enter();
	pudica_master_key_load(load->key);
	WRITE_ONCE(cpu->has_key, true);
	pudica_step_leave();

	status = check_key(cpu);
	if (status != PUDICA_OK)
		drop_key();
out:
	mutex_unlock(&cpu->lock);
	return status;
}

int pudica_cpu_switch(void *record)
{
	struct pudica_cpu *cpu = this_cpu_ptr(&cpus);
	struct pudica_job job = {
		.operation = PUDICA_SWITCH,
		.key = record,
		.key_size = PUDICA_NEXT_MASTER_SIZE,
	};
	enum pudica_status status;

	mutex_lock(&cpu->lock);
	status = run(cpu, &job);
	if (status == PUDICA_OK)
		cpu->master = *pudica_next_master(record);
	mutex_unlock(&cpu->lock);
	return status;
}

static int test_engine(struct pudica_cpu *cpu, enum pudica_engine engine)
{
	struct pudica_settings settings = default_settings();
	const char *failed;

	settings.engine = engine;
	settings.transactions = 0;
	failed = configure(cpu, &settings) ? "set-up" : pudica_self_test(cpu->core);
	if (failed) {
		pr_err("the %s engine failed its %s self-test\n", pudica_engine_name(engine),
		       failed);
		return -EBADMSG;
	}
	pr_info("the %s engine passed its self-tests\n", pudica_engine_name(engine));
	return 0;
}

static bool transactions_work(struct pudica_cpu *cpu)
{
	struct pudica_settings settings = default_settings();

	settings.features = pudica_cpu_features();
	return !configure(cpu, &settings) && pudica_probe_transactions(cpu->core);
}

int pudica_cpu_self_test(void *unused)
{
	struct pudica_cpu *cpu = this_cpu_ptr(&cpus);
	int error = 0;
	u32 engine;

	/* The tests load a key of their own. */
	cpu->has_key = true;
	for (engine = PUDICA_ENGINE_PORTABLE; !error && pudica_engine_name(engine); engine++)
		if (pudica_engine_runs(engine, features))
			error = test_engine(cpu, engine);
	if (!error && transactions_work(cpu))
		features |= PUDICA_CPU_RTM;
	drop_key();
	return error;
}

u32 pudica_cpus_features(void)
{
	return features;
}

bool pudica_cpu_has_key(unsigned int cpu)
{
	return READ_ONCE(per_cpu(cpus, cpu).has_key);
}

int pudica_cpu_report(struct pudica_ioc_cpu *report)
{
	const struct pudica_core *core;
	u64 *counters = (u64 *)&report->counters;
	const u64 *live;
	unsigned int number, i;

	if (report->cpu >= nr_cpu_ids || !cpu_possible(report->cpu))
		return -ENODEV;
	number = array_index_nospec(report->cpu, nr_cpu_ids);
	/* Pairs with configure(). */
	core = smp_load_acquire(&per_cpu(cpus, number).core);
	if (!core)
		return -ENODEV;

	report->has_key = pudica_cpu_has_key(number);
	report->nmis = pudica_step_nmis(number);
	live = (const u64 *)pudica_core_counters(core);
	for (i = 0; i < sizeof(report->counters) / sizeof(u64); i++)
		counters[i] = READ_ONCE(live[i]);
	return 0;
}

/* It comes up without the key: no CPU can pass it to another but through RAM. */
static int cpu_arrives(unsigned int number)
{
	struct pudica_cpu *cpu = per_cpu_ptr(&cpus, number);
	struct pudica_settings settings = default_settings();

	if (cpu->core)
		return 0;
	mutex_init(&cpu->lock);
	if (!cpu->memory)
		cpu->memory = vzalloc_node(PUDICA_CORE_SIZE, cpu_to_node(number));
	return cpu->memory ? configure(cpu, &settings) : -ENOMEM;
}

static int cpu_leaves(unsigned int number)
{
	drop_key();
	return 0;
}

static void free_cores(void)
{
	unsigned int number;

	for_each_possible_cpu(number)
		vfree(per_cpu(cpus, number).memory);
}

int pudica_cpus_init(void)
{
	int state;

	features = pudica_cpu_features() & ~PUDICA_CPU_RTM;
	state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "pudica:online", cpu_arrives, cpu_leaves);
	if (state < 0) {
		free_cores();
		return state;
	}
	hotplug_state = state;
	return 0;
}

void pudica_cpus_exit(void)
{
	cpuhp_remove_state(hotplug_state);
	free_cores();
}
