// SPDX-License-Identifier: MIT
/* Loading and unloading, and the ways in which a machine stops. */
#include <linux/device.h>
#include <linux/module.h>
#include <linux/panic_notifier.h>
#include <linux/reboot.h>
#include <linux/suspend.h>

#include "cpu.h"
#include "device.h"
#include "master.h"
#include "platform.h"
#include "step.h"

static int on_sleep(struct notifier_block *block, unsigned long event, void *unused)
{
	if (event == PM_SUSPEND_PREPARE || event == PM_HIBERNATION_PREPARE ||
	    event == PM_RESTORE_PREPARE)
		pudica_master_suspend();
	else
		pudica_master_resume();
	return NOTIFY_OK;
}

/* Also called for a halt, a power-off and kexec. */
static int on_reboot(struct notifier_block *block, unsigned long event, void *unused)
{
	pudica_master_suspend();
	return NOTIFY_OK;
}

/* This is the CPU that panicked. The guard's hooks wipe the others as they stop. */
static int on_panic(struct notifier_block *block, unsigned long event, void *unused)
{
	pudica_cpu_halt();
	return NOTIFY_OK;
}

static struct notifier_block sleep_notifier = { .notifier_call = on_sleep };
static struct notifier_block reboot_notifier = { .notifier_call = on_reboot };
static struct notifier_block panic_notifier = { .notifier_call = on_panic, .priority = INT_MAX };

static void watch_for_stops(void)
{
	/* Registering fails only for a block that is registered already. */
	register_pm_notifier(&sleep_notifier);
	register_reboot_notifier(&reboot_notifier);
	atomic_notifier_chain_register(&panic_notifier_list, &panic_notifier);
}

static void stop_watching(void)
{
	atomic_notifier_chain_unregister(&panic_notifier_list, &panic_notifier);
	unregister_reboot_notifier(&reboot_notifier);
	unregister_pm_notifier(&sleep_notifier);
}

static ssize_t abilities_show(struct device *device, struct device_attribute *file, char *text)
{
	return sysfs_emit(text, "%u\n", PUDICA_ABILITIES);
}
static DEVICE_ATTR_RO(abilities);

static ssize_t shares_registers_show(struct device *device, struct device_attribute *file,
				     char *text)
{
	return sysfs_emit(text, "%d\n", pudica_platform_shares_registers());
}
static DEVICE_ATTR_RO(shares_registers);

/* For `pudica doctor`, which does not need root. */
static struct attribute *public_attrs[] = { &dev_attr_abilities.attr,
					    &dev_attr_shares_registers.attr, NULL };
ATTRIBUTE_GROUPS(public);

static int __init pudica_init(void)
{
	int error;

	if (!(pudica_cpu_features() & PUDICA_CPU_AES)) {
		pr_err("this CPU has no AES-NI\n");
		return -ENODEV;
	}
	if (cpu_feature_enabled(X86_FEATURE_XENPV)) {
		pr_err("a paravirtual Xen guest has no debug registers of its own\n");
		return -ENODEV;
	}
	pudica_engine_init();

	error = pudica_steps_init();
	if (error)
		return error;
	error = pudica_cpus_init();
	if (error)
		goto exit_steps;
	error = pudica_master_self_test();
	if (error)
		goto exit_cpus;
	watch_for_stops();
	pudica_device.groups = public_groups;
	error = misc_register(&pudica_device);
	if (error)
		goto unwatch;

	pr_info("self-tests passed%s\n",
		pudica_cpus_features() & PUDICA_CPU_RTM ? ", and transactions commit" : "");
	return 0;

unwatch:
	stop_watching();
exit_cpus:
	pudica_cpus_exit();
exit_steps:
	pudica_steps_exit();
	return error;
}

static void __exit pudica_exit(void)
{
	misc_deregister(&pudica_device);
	pudica_master_wipe();
	stop_watching();
	pudica_cpus_exit();
	pudica_steps_exit();
}

module_init(pudica_init);
module_exit(pudica_exit);

MODULE_DESCRIPTION("Signs with a master key that stays in the debug registers");
MODULE_LICENSE("Dual MIT/GPL");
