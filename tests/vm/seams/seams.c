// SPDX-License-Identifier: MIT
/*
 * For test guests only: a pudica.ko that believes in RTM and whose steps abort
 * to order, since QEMU neither runs XBEGIN nor traps it. It can also believe
 * that it runs in an SEV guest.
 */
#include <linux/cc_platform.h>
#include <linux/irqflags.h>
#include <linux/moduleparam.h>
#include <asm/msr-index.h>

#include "engine/engine.h"
#include "engine/machine/testing.h"

#define CONFLICT 4

/* Each step aborts this many times before it commits. */
static uint aborts_per_step;
static ulong injected, attempts_with_interrupts_on;
static bool wrong_nonce;
module_param(aborts_per_step, uint, 0600);
module_param(injected, ulong, 0600);
module_param(attempts_with_interrupts_on, ulong, 0400);
module_param(wrong_nonce, bool, 0400);

/* What each CPU reads from MSR_AMD64_SEV. */
static ulong sev_msr[2];
module_param_array(sev_msr, ulong, NULL, 0600);

bool pudica_platform_with_seams(enum cc_attr attribute);
int pudica_msr_with_seams(unsigned int cpu, u32 number, u64 *value);

bool pudica_platform_with_seams(enum cc_attr attribute)
{
	return attribute == CC_ATTR_GUEST_STATE_ENCRYPT && (sev_msr[0] & MSR_AMD64_SEV_ES_ENABLED);
}

int pudica_msr_with_seams(unsigned int cpu, u32 number, u64 *value)
{
	*value = number == MSR_AMD64_SEV ? sev_msr[cpu] : 0;
	return 0;
}

static bool aborts(void *host, u32 *status, u64 *cycles)
{
	static uint in_a_row;

	attempts_with_interrupts_on += !irqs_disabled();
	if (in_a_row >= READ_ONCE(aborts_per_step)) {
		in_a_row = 0;
		return false;
	}
	in_a_row++;
	injected++;
	*status = CONFLICT;
	return true;
}

u32 pudica_features_with_seams(void);

u32 pudica_features_with_seams(void)
{
	static const u8 nonce[PUDICA_FIELD_MAX] = { 1 };

	pudica_test_hooks.aborts = aborts;
	pudica_test_hooks.nonce = wrong_nonce ? nonce : NULL;
	return pudica_cpu_features() | PUDICA_CPU_RTM;
}
