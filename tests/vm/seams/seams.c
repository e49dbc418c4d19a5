// SPDX-License-Identifier: MIT
/*
 * For test guests only: a pudica.ko that believes in RTM and whose steps abort
 * to order, since QEMU neither runs XBEGIN nor traps it.
 */
#include <linux/irqflags.h>
#include <linux/moduleparam.h>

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
