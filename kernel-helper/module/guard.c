// SPDX-License-Identifier: MIT
#include <linux/ftrace.h>
#include <linux/hw_breakpoint.h>
#include <linux/pm_qos.h>
#include <asm/kdebug.h>

#include "cpu.h"
#include "guard.h"
#include "platform.h"
#include "step.h"

#ifndef CONFIG_DYNAMIC_FTRACE_WITH_REGS
#error "Pudica needs CONFIG_DYNAMIC_FTRACE_WITH_REGS to keep the key out of the kernel log"
#endif

/* Allows C1 and C1E. Deeper states power the core down and may save its registers in DRAM. */
#define IDLE_LATENCY_US 10

struct breakpoints {
	struct perf_event *slots[HBP_NUM];
};

static struct pm_qos_request shallow_idle;
static DEFINE_PER_CPU(struct breakpoints, breakpoints);
static DEFINE_PER_CPU(struct pt_regs, censored_frame);

/* Runs before __show_regs(regs, mode, level), and edits its first two arguments. */
static void before_show_regs(unsigned long ip, unsigned long caller, struct ftrace_ops *ops,
			     struct ftrace_regs *call)
{
	struct pt_regs *arguments = ftrace_get_regs(call);

	/* Only the fullest mode reads the debug registers. */
	if ((enum show_regs_mode)arguments->si == SHOW_REGS_ALL)
		arguments->si = SHOW_REGS_USER;

	if (pudica_step_running()) {
		const struct pt_regs *frame = (const struct pt_regs *)arguments->di;
		struct pt_regs *censored = this_cpu_ptr(&censored_frame);

		censored->ip = frame->ip;
		censored->cs = frame->cs;
		censored->sp = frame->sp;
		censored->ss = frame->ss;
		arguments->di = (unsigned long)censored;
	}
}

/* A panic stops the other CPUs here, before any notifier runs. */
static void before_stop_this_cpu(unsigned long ip, unsigned long caller, struct ftrace_ops *ops,
				 struct ftrace_regs *call)
{
	pudica_cpu_halt();
}

/* kdump runs no notifier at all, but calls crash_save_cpu(regs, cpu) on each CPU. */
static void before_crash_save_cpu(unsigned long ip, unsigned long caller, struct ftrace_ops *ops,
				  struct ftrace_regs *call)
{
	if (pudica_step_running())
		memzero_explicit((void *)ftrace_get_regs(call)->di, PUDICA_GENERAL_REGISTERS_SIZE);
	pudica_cpu_halt();
}

/* Unlike a kprobe, a permanent ftrace hook cannot be switched off, and never misses a call. */
static struct hook {
	char *function;
	ftrace_func_t before;
	bool wanted;
	bool set;
	struct ftrace_ops ops;
} hooks[] = {
	{ "__show_regs", before_show_regs, true },
	{ "stop_this_cpu", before_stop_this_cpu, true },
	{ "crash_save_cpu", before_crash_save_cpu,
	  IS_ENABLED(CONFIG_KEXEC_CORE) && IS_ENABLED(CONFIG_CRASH_DUMP) },
};

static int set_hook(struct hook *hook)
{
	int error;

	if (hook->set || !hook->wanted)
		return 0;
	hook->ops = (struct ftrace_ops){
		.func = hook->before,
		.flags = FTRACE_OPS_FL_SAVE_REGS | FTRACE_OPS_FL_PERMANENT,
	};
	error = ftrace_set_filter(&hook->ops, hook->function, strlen(hook->function), 1);
	if (!error)
		error = register_ftrace_function(&hook->ops);
	if (error) {
		ftrace_free_filter(&hook->ops);
		pr_notice("cannot hook %s (error %d): is kernel.ftrace_enabled 0?\n",
			  hook->function, error);
		return -ENOTRECOVERABLE;
	}
	hook->set = true;
	return 0;
}

/* A disabled breakpoint holds its slot, and the kernel never writes its address register. */
static int reserve_breakpoints(unsigned int cpu)
{
	struct perf_event **slots = per_cpu_ptr(&breakpoints, cpu)->slots;
	struct perf_event_attr attr;
	int i;

	hw_breakpoint_init(&attr);
	attr.bp_addr = PAGE_SIZE;
	attr.bp_len = HW_BREAKPOINT_LEN_1;
	attr.bp_type = HW_BREAKPOINT_W;
	attr.disabled = 1;

	for (i = 0; i < HBP_NUM; i++) {
		struct perf_event *event = slots[i];

		if (!event)
			event = perf_event_create_kernel_counter(&attr, cpu, NULL, NULL, NULL);
		if (IS_ERR(event)) {
			pr_notice("cannot reserve the breakpoints of CPU %u (error %ld)\n", cpu,
				  PTR_ERR(event));
			return PTR_ERR(event);
		}
		slots[i] = event;
	}
	return 0;
}

static int raise_guard(void *key_is_secret)
{
	unsigned int cpu, i;
	int error = *(bool *)key_is_secret ? pudica_platform_reserve() : 0;

	if (error)
		return error;
	for_each_online_cpu(cpu) {
		error = reserve_breakpoints(cpu);
		if (error)
			return error;
	}
	for (i = 0; i < ARRAY_SIZE(hooks); i++) {
		error = set_hook(&hooks[i]);
		if (error)
			return error;
	}
	if (!cpu_latency_qos_request_active(&shallow_idle))
		cpu_latency_qos_add_request(&shallow_idle, IDLE_LATENCY_US);
	return 0;
}

/* perf wants capabilities that the caller need not have, and a kernel worker has them. */
int pudica_guard_raise(bool key_is_secret)
{
	return smp_call_on_cpu(cpumask_first(cpu_online_mask), raise_guard, &key_is_secret, false);
}

void pudica_guard_lower(void)
{
	unsigned int cpu, i;

	pudica_platform_release();
	if (cpu_latency_qos_request_active(&shallow_idle))
		cpu_latency_qos_remove_request(&shallow_idle);
	for (i = 0; i < ARRAY_SIZE(hooks); i++) {
		if (!hooks[i].set)
			continue;
		unregister_ftrace_function(&hooks[i].ops);
		ftrace_free_filter(&hooks[i].ops);
		hooks[i].set = false;
	}
	for_each_possible_cpu(cpu) {
		struct perf_event **slots = per_cpu_ptr(&breakpoints, cpu)->slots;

		for (i = 0; i < HBP_NUM; i++) {
			unregister_hw_breakpoint(slots[i]);
			slots[i] = NULL;
		}
	}
}
