/* SPDX-License-Identifier: MIT */
/* The stretch of time in which a CPU's ordinary registers hold secrets. */
#ifndef PUDICA_MODULE_STEP_H
#define PUDICA_MODULE_STEP_H

#include <linux/ptrace.h>

int pudica_steps_init(void);
void pudica_steps_exit(void);

/*
 * Between these two only an NMI or a machine check can interrupt. What an NMI
 * saved is hidden from its handlers, and is gone when pudica_step_leave returns.
 */
void pudica_step_enter(void);
void pudica_step_leave(void);

/* Forgets the registers of a step that will never resume. */
void pudica_step_abandon(void);

bool pudica_step_running(void);

/* How many NMIs have landed in that CPU's steps. */
u64 pudica_step_nmis(unsigned int cpu);

/* A saved frame begins with the general registers. */
#define PUDICA_GENERAL_REGISTERS_SIZE offsetof(struct pt_regs, orig_ax)

#endif
