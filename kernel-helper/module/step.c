// SPDX-License-Identifier: MIT
#include <linux/nmi.h>
#include <linux/percpu.h>
#include <asm/cpu_entry_area.h>
#include <asm/fpu/api.h>
#include <asm/nmi.h>

#include "step.h"

struct step {
	bool running;
	bool hiding; /* `hidden` holds the registers of the NMI in progress */
	bool needs_scrub;
	u64 nmis;
	u8 hidden[PUDICA_GENERAL_REGISTERS_SIZE];
};

static DEFINE_PER_CPU(struct step, steps);

void pudica_step_enter(void)
{
	kernel_fpu_begin();
	local_irq_disable();
	this_cpu_write(steps.running, true);
}

/* Another NMI may come meanwhile. It finds no secret, and is over before the wipe goes on. */
static void scrub_nmi_stack(void)
{
	struct cea_exception_stacks *stacks = &get_cpu_entry_area(smp_processor_id())->estacks;

	memzero_explicit(stacks->NMI_stack, sizeof(stacks->NMI_stack));
}

void pudica_step_leave(void)
{
	this_cpu_write(steps.running, false);
	if (this_cpu_read(steps.needs_scrub)) {
		scrub_nmi_stack();
		this_cpu_write(steps.needs_scrub, false);
	}
	local_irq_enable();
	kernel_fpu_end();
}

void pudica_step_abandon(void)
{
	memzero_explicit(this_cpu_ptr(steps.hidden), sizeof(steps.hidden));
}

bool pudica_step_running(void)
{
	return this_cpu_read(steps.running);
}

u64 pudica_step_nmis(unsigned int cpu)
{
	return READ_ONCE(per_cpu(steps, cpu).nmis);
}

/* The first handler: those that follow, perf's sampler among them, see only zeros. */
static int hide_registers(unsigned int type, struct pt_regs *regs)
{
	struct step *step = this_cpu_ptr(&steps);

	if (!step->running)
		return NMI_DONE;
	WRITE_ONCE(step->nmis, step->nmis + 1);
	step->needs_scrub = true;
	step->hiding = true;
	memcpy(step->hidden, regs, sizeof(step->hidden));
	memset(regs, 0, sizeof(step->hidden));
	return NMI_DONE;
}

static int restore_registers(unsigned int type, struct pt_regs *regs)
{
	struct step *step = this_cpu_ptr(&steps);

	if (!step->hiding)
		return NMI_DONE;
	memcpy(regs, step->hidden, sizeof(step->hidden));
	memzero_explicit(step->hidden, sizeof(step->hidden));
	step->hiding = false;
	return NMI_DONE;
}

int pudica_steps_init(void)
{
	int error = register_nmi_handler(NMI_LOCAL, restore_registers, 0, "pudica_restore");

	if (error)
		return error;
	error = register_nmi_handler(NMI_LOCAL, hide_registers, NMI_FLAG_FIRST, "pudica_hide");
	if (error)
		unregister_nmi_handler(NMI_LOCAL, "pudica_restore");
	return error;
}

void pudica_steps_exit(void)
{
	unregister_nmi_handler(NMI_LOCAL, "pudica_hide");
	unregister_nmi_handler(NMI_LOCAL, "pudica_restore");
}
