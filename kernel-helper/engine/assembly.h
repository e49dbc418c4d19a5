/* SPDX-License-Identifier: MIT */
/* What the engine's assembly files share. */
#ifndef PUDICA_ENGINE_ASSEMBLY_H
#define PUDICA_ENGINE_ASSEMBLY_H

#include "machine.h"
#include "offsets.h"

/* clang-format off */
#ifdef __KERNEL__
#include <linux/linkage.h>
#else
#define RET ret
	.section .note.GNU-stack, "", @progbits
#endif

	.text

.macro ROUTINE name
	.balign 16
	.type \name, @function
\name:
.endm

.macro GLOBAL_ROUTINE name
	.globl \name
	ROUTINE \name
.endm

.macro END_ROUTINE name
	.size \name, . - \name
.endm

.macro GLOBAL_LABEL name
	.globl \name
\name:
.endm
/* clang-format on */

#endif
