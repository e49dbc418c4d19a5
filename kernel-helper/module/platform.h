/* SPDX-License-Identifier: MIT */
/* Keeps away the hardware that copies registers unasked: SEV-ES and the performance counters. */
#ifndef PUDICA_MODULE_PLATFORM_H
#define PUDICA_MODULE_PLATFORM_H

#include <linux/types.h>

/* Whether this is an SEV-ES or SEV-SNP guest whose debug registers are really its host's. */
bool pudica_platform_shares_registers(void);

/*
 * Returns -EREMOTE, -EUSERS, -EADDRINUSE or -ENOLCK, which uapi.h explains.
 * What it did reserve stays reserved, and it may be called again.
 */
int pudica_platform_reserve(void);
void pudica_platform_release(void);

#endif
