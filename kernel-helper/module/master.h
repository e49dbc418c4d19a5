/* SPDX-License-Identifier: MIT */
/* The master key across all CPUs. uapi.h has the contracts of the first four calls. */
#ifndef PUDICA_MODULE_MASTER_H
#define PUDICA_MODULE_MASTER_H

#include "uapi.h"

void pudica_master_report(struct pudica_ioc_state *state);
int pudica_master_load(struct pudica_ioc_load *request);
void pudica_master_wipe(void);
enum pudica_status pudica_master_switch(u8 record[PUDICA_NEXT_MASTER_SIZE]);

/* Wipes the key and refuses another, for as long as the machine is going down or asleep. */
void pudica_master_suspend(void);
void pudica_master_resume(void);

/* The known-answer tests, which borrow the registers for a key of their own. */
int pudica_master_self_test(void);

#endif
