/* SPDX-License-Identifier: MIT */
/* Keeps the rest of the kernel from taking, printing or saving the debug registers. */
#ifndef PUDICA_MODULE_GUARD_H
#define PUDICA_MODULE_GUARD_H

#include <linux/types.h>

/*
 * Raises the guard, or extends it to the CPUs that are online now; the caller
 * holds off CPU hotplug. Returns -ENOSPC if a hardware breakpoint is in use and
 * -ENOTRECOVERABLE if a hook cannot be set. For a secret key, unlike the
 * self-test's, it also reserves the platform. What it did raise stays up.
 */
int pudica_guard_raise(bool key_is_secret);

/* Call it only when no CPU holds a key. */
void pudica_guard_lower(void);

#endif
