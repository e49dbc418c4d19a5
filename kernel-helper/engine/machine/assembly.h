/* SPDX-License-Identifier: MIT */
/* What the engine's assembly files share. */
#ifndef PUDICA_ENGINE_MACHINE_ASSEMBLY_H
#define PUDICA_ENGINE_MACHINE_ASSEMBLY_H

#include "instructions.h"
#include "offsets.h"

/* clang-format off */
#ifdef __KERNEL__
#include <linux/linkage.h>
#include <linux/objtool.h>
#else
#define ANNOTATE_NOENDBR
#define RET ret
	.section .note.GNU-stack, "", @progbits
#endif

	.text

.macro ROUTINE name
	.balign 16
	.type \name, @function
\name:
	ANNOTATE_NOENDBR	/* its address may be taken, but only to preload it */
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
