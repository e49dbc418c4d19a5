/* SPDX-License-Identifier: MIT */
/* The fixed-width types, from wherever this build gets them. */
#ifndef PUDICA_ENGINE_MACHINE_TYPES_H
#define PUDICA_ENGINE_MACHINE_TYPES_H

#ifdef __KERNEL__
#include <linux/stddef.h>
#include <linux/types.h>
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#endif

#define PUDICA_MUST_USE __attribute__((__warn_unused_result__))

#endif
