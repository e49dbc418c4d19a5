// SPDX-License-Identifier: MIT
/*
 * For test guests only: makes the kernel do what puts a key in registers at
 * risk. Load it before pudica.ko, so that its first NMI handler stands where
 * perf's does. Its controls are in /sys/kernel/debug/hazards.
 */
#include <linux/debugfs.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/sched/task_stack.h>
#include <asm/apic.h>
#include <asm/debugreg.h>
#include <asm/nmi.h>

#define RAIN_INTERVAL_NS (500 * NSEC_PER_USEC)
#define MARKER 0x0123456789abcdefUL

/* A rain stops at the first NMI that lands in the place it aims for. */
static enum aim {
	NOWHERE,
	A_STEP,
	A_KEY_WORD,
	NO_STEP
} aim;
static bool raining;
static bool warn_at_hit;
static struct pt_regs *hit_frame;
static ulong nmis_in_steps, registers_seen;
static DEFINE_PER_CPU(struct hrtimer, timers);
static DEFINE_PER_CPU(bool, nmi_pending);

static unsigned int words_set(const void *memory, size_t size)
{
	const unsigned long *words = memory;
	unsigned int i, count = 0;

	for (i = 0; i < size / sizeof(*words); i++)
		count += READ_ONCE(words[i]) != 0;
	return count;
}

/* Only the engine is another module's code on a stack of its own with interrupts off. */
static bool in_step(struct pt_regs *regs)
{
	return regs->ip >= MODULES_VADDR && !within_module(regs->ip, THIS_MODULE) &&
	       !(regs->flags & X86_EFLAGS_IF) && !object_is_on_stack((void *)regs->sp);
}

static bool holds_key_word(struct pt_regs *regs)
{
	return regs->ax == native_get_debugreg(0) || regs->ax == native_get_debugreg(1) ||
	       regs->ax == native_get_debugreg(2) || regs->ax == native_get_debugreg(3);
}

/* Sees what a profiler sees. */
static int sample(unsigned int type, struct pt_regs *regs)
{
	if (in_step(regs)) {
		nmis_in_steps++;
		registers_seen += words_set(regs, offsetof(struct pt_regs, orig_ax));
	}
	return NMI_DONE;
}

/* Runs after all local handlers, when the frame is whole again. */
static int claim(unsigned int type, struct pt_regs *regs)
{
	bool hit = (aim == A_STEP && in_step(regs)) ||
		   (aim == A_KEY_WORD && holds_key_word(regs)) ||
		   (aim == NO_STEP && !user_mode(regs) && (regs->flags & X86_EFLAGS_IF));

	if (hit && xchg(&raining, false)) {
		hit_frame = regs;
		WARN(warn_at_hit, "an NMI has hit its target");
	}
	this_cpu_write(nmi_pending, false);
	return NMI_HANDLED;
}

/* One NMI at a time, so that none follows a hit and overwrites its frame. */
static enum hrtimer_restart drop(struct hrtimer *timer)
{
	unsigned int other = smp_processor_id() ^ 1;
	bool pending = READ_ONCE(per_cpu(nmi_pending, other));

	if (!READ_ONCE(raining))
		return HRTIMER_NORESTART;
	if (!pending) {
		WRITE_ONCE(per_cpu(nmi_pending, other), true);
		apic->send_IPI_mask(cpumask_of(other), NMI_VECTOR);
	}
	hrtimer_forward_now(timer, RAIN_INTERVAL_NS);
	return HRTIMER_RESTART;
}

static void start_timer(void *unused)
{
	hrtimer_start(this_cpu_ptr(&timers), RAIN_INTERVAL_NS, HRTIMER_MODE_REL_PINNED);
}

static void rain(enum aim where)
{
	aim = where;
	raining = true;
	on_each_cpu(start_timer, NULL, true);
}

static ssize_t obey(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
	char order[16] = {};

	if (size >= sizeof(order) || copy_from_user(order, text, size))
		return -EINVAL;
	if (sysfs_streq(order, "warn"))
		WARN(1, "a warning was ordered");
	else if (sysfs_streq(order, "oops"))
		WRITE_ONCE(*(int *)ZERO_SIZE_PTR, 0);
	else if (sysfs_streq(order, "overwrite"))
		native_set_debugreg(2, MARKER);
	else if (sysfs_streq(order, "clear"))
		native_set_debugreg(2, 0);
	else if (sysfs_streq(order, "rain"))
		rain(NOWHERE);
	else if (sysfs_streq(order, "hit-step"))
		rain(A_STEP);
	else if (sysfs_streq(order, "hit-key-word"))
		rain(A_KEY_WORD);
	else if (sysfs_streq(order, "hit-elsewhere"))
		rain(NO_STEP);
	else if (sysfs_streq(order, "dry"))
		raining = false;
	else
		return -EINVAL;
	return size;
}

/* How many words of the frame that the last hit saved are still in RAM. */
static int residue(void *unused, u64 *count)
{
	if (!hit_frame)
		return -ENODATA;
	*count = words_set(hit_frame, sizeof(*hit_frame));
	return 0;
}

static const struct file_operations order_operations = { .write = obey };
DEFINE_DEBUGFS_ATTRIBUTE(residue_operations, residue, NULL, "%llu\n");

/* It has no exit, so it stays until the guest ends. */
static int __init hazards_init(void)
{
	struct dentry *folder = debugfs_create_dir("hazards", NULL);
	unsigned int cpu;

	debugfs_create_file("order", 0200, folder, NULL, &order_operations);
	debugfs_create_file("residue", 0400, folder, NULL, &residue_operations);
	debugfs_create_bool("raining", 0400, folder, &raining);
	debugfs_create_bool("warn_at_hit", 0600, folder, &warn_at_hit);
	debugfs_create_ulong("nmis_in_steps", 0600, folder, &nmis_in_steps);
	debugfs_create_ulong("registers_seen", 0600, folder, &registers_seen);
	for_each_possible_cpu(cpu) {
		hrtimer_init(per_cpu_ptr(&timers, cpu), CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED);
		per_cpu(timers, cpu).function = drop;
	}
	return register_nmi_handler(NMI_LOCAL, sample, 0, "hazards") ?:
		       register_nmi_handler(NMI_UNKNOWN, claim, 0, "hazards");
}
module_init(hazards_init);

MODULE_DESCRIPTION("Warnings, oopses and NMIs for the tests of pudica.ko");
MODULE_LICENSE("Dual MIT/GPL");
