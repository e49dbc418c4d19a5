// SPDX-License-Identifier: MIT
#include <linux/cc_platform.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <asm/msr.h>
#include <asm/nmi.h>

#include "platform.h"

static bool share_counters;
module_param(share_counters, bool, 0444);
MODULE_PARM_DESC(share_counters, "Allow PEBS and the NMI watchdog, which copy registers to RAM");

static bool kvm_reserved, counters_reserved;

/* Without DebugSwap nothing swaps DR0-DR3, so the host and its other such guests read them. */
bool pudica_platform_shares_registers(void)
{
	unsigned int cpu;
	u64 status;

	if (!cc_platform_has(CC_ATTR_GUEST_STATE_ENCRYPT))
		return false;
	for_each_online_cpu(cpu) {
		if (rdmsrl_on_cpu(cpu, MSR_AMD64_SEV, &status) ||
		    !(status & MSR_AMD64_SNP_DEBUG_SWAP))
			return true;
	}
	return false;
}

static int refuse_open(struct inode *inode, struct file *file)
{
	return -EBUSY;
}

static const struct file_operations no_operations = { .owner = THIS_MODULE, .open = refuse_open };

/* KVM has this minor number for as long as it is loaded, and fails to load without it. */
static struct miscdevice kvm_placeholder = {
	.minor = KVM_MINOR,
	.name = "pudica-no-kvm",
	.fops = &no_operations,
};

/* Stops KVM before it starts: when Linux 6.1 finds the number taken, it cleans up only in part. */
static int on_module(struct notifier_block *block, unsigned long state, void *data)
{
	const struct module *module = data;

	if (state != MODULE_STATE_COMING || strcmp(module->name, "kvm_amd"))
		return NOTIFY_DONE;
	pr_notice("kvm_amd could expose the master key, and loads only after `pudica seal`\n");
	return notifier_from_errno(-EBUSY);
}

static struct notifier_block module_notifier = { .notifier_call = on_module };

/* An SEV-ES guest reads its host's DR0-DR3. With DebugSwap, KVM saves them in RAM instead. */
static int reserve_kvm(void)
{
	int error;

	if (kvm_reserved || !boot_cpu_has(X86_FEATURE_SEV_ES))
		return 0;
	register_module_notifier(&module_notifier);
	error = misc_register(&kvm_placeholder);
	kvm_reserved = !error;
	if (error)
		unregister_module_notifier(&module_notifier);
	if (error != -EBUSY)
		return error;
	pr_notice("KVM could start an SEV-ES guest, which exposes the key: unload kvm_amd\n");
	return -EUSERS;
}

static unsigned int first_event_selector(void)
{
	u8 vendor = boot_cpu_data.x86_vendor;

	if (vendor == X86_VENDOR_AMD || vendor == X86_VENDOR_HYGON)
		return MSR_K7_EVNTSEL0;
	return MSR_ARCH_PERFMON_EVENTSEL0;
}

static bool perf_gets_a_counter(unsigned int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.disabled = 1,
	};
	struct perf_event *event = perf_event_create_kernel_counter(&attr, cpu, NULL, NULL, NULL);

	if (IS_ERR(event))
		return false;
	perf_event_release_kernel(event);
	return true;
}

/*
 * PEBS writes registers to RAM with no interrupt, and the watchdog sends NMIs
 * to every busy CPU. Both are perf's events. It reserves all the counters
 * while it has any event, and makes no event if one counter is taken.
 */
static int reserve_counters(void)
{
	unsigned int cpu;

	if (share_counters)
		return 0;
	counters_reserved = counters_reserved || reserve_evntsel_nmi(first_event_selector());
	if (!counters_reserved) {
		pr_notice("the performance counters are in use: is kernel.nmi_watchdog 1?\n");
		return -EADDRINUSE;
	}
	/* From version 6 of Intel's counters on, perf uses registers that cannot be reserved. */
	for_each_online_cpu(cpu) {
		if (perf_gets_a_counter(cpu)) {
			pr_notice("cannot reserve the performance counters: see share_counters\n");
			return -ENOLCK;
		}
	}
	return 0;
}

int pudica_platform_reserve(void)
{
	if (pudica_platform_shares_registers()) {
		pr_notice("an SEV-ES guest without DebugSwap has no debug registers of its own\n");
		return -EREMOTE;
	}
	return reserve_kvm() ?: reserve_counters();
}

void pudica_platform_release(void)
{
	if (counters_reserved)
		release_evntsel_nmi(first_event_selector());
	if (kvm_reserved) {
		misc_deregister(&kvm_placeholder);
		unregister_module_notifier(&module_notifier);
	}
	counters_reserved = false;
	kvm_reserved = false;
}
