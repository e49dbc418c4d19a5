// SPDX-License-Identifier: MIT
/*
 * For test guests only: stands in for hardware that QEMU lacks. Its PMU counts
 * nothing, but reserves the counters as arch/x86/events/core.c does.
 */
#include <linux/module.h>
#include <linux/perf_event.h>
#include <asm/cpufeature.h>
#include <asm/nmi.h>

#define VERSION_6_SELECTOR 0x1901

/* Set these while no event is open. */
static bool sev_es, version_6;
module_param(sev_es, bool, 0400);
module_param(version_6, bool, 0600);

static DEFINE_MUTEX(lock);
static unsigned int events;

static unsigned int selector(void)
{
	if (version_6)
		return VERSION_6_SELECTOR;
	return boot_cpu_data.x86_vendor == X86_VENDOR_AMD ? MSR_F15H_PERF_CTL :
							    MSR_ARCH_PERFMON_EVENTSEL0;
}

static void destroy_event(struct perf_event *event)
{
	mutex_lock(&lock);
	if (--events == 0)
		release_evntsel_nmi(selector());
	mutex_unlock(&lock);
}

static int init_event(struct perf_event *event)
{
	bool reserved;

	if (event->attr.type != PERF_TYPE_HARDWARE)
		return -ENOENT;
	mutex_lock(&lock);
	reserved = events || reserve_evntsel_nmi(selector());
	events += reserved;
	mutex_unlock(&lock);
	if (!reserved)
		return -EBUSY;
	event->destroy = destroy_event;
	return 0;
}

static int add_event(struct perf_event *event, int flags)
{
	return 0;
}

static void change_event(struct perf_event *event, int flags)
{
}

static void read_event(struct perf_event *event)
{
}

static struct pmu pmu = {
	.module = THIS_MODULE,
	.task_ctx_nr = perf_invalid_context,
	.capabilities = PERF_PMU_CAP_EXTENDED_REGS,
	.event_init = init_event,
	.add = add_event,
	.del = change_event,
	.start = change_event,
	.stop = change_event,
	.read = read_event,
};

/* It has no exit, so it stays until the guest ends. */
static int __init hardware_init(void)
{
	if (sev_es)
		set_cpu_cap(&boot_cpu_data, X86_FEATURE_SEV_ES);
	return perf_pmu_register(&pmu, "cpu", PERF_TYPE_RAW);
}
module_init(hardware_init);

MODULE_DESCRIPTION("A PMU and the SEV-ES feature for the tests of pudica.ko");
MODULE_LICENSE("Dual MIT/GPL");
