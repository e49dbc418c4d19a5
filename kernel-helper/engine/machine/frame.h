/* SPDX-License-Identifier: MIT */
/* The frame around every step of each engine: key, stack, transaction and wipe. */
#ifndef PUDICA_ENGINE_MACHINE_FRAME_H
#define PUDICA_ENGINE_MACHINE_FRAME_H

#include "assembly.h"

/* clang-format off */

/* Loads every line that the step will use, so its footprint does not show how far it got. */
.macro PRELOAD
	lea	CORE_READS(%rbx), %rsi
	mov	CORE_READ_RANGES(%rbx), %ecx
.Lnext_range\@:
	mov	(%rsi), %rdi
.Lread_line\@:
	mov	(%rdi), %eax
	add	$64, %rdi
	cmp	8(%rsi), %rdi
	jb	.Lread_line\@
	add	$16, %rsi
	dec	%ecx
	jnz	.Lnext_range\@
	/* Written, so that from here on a read by anyone else aborts the step. */
	mov	CORE_WRITES(%rbx), %rdi
.Lwrite_line\@:
	orl	$0, (%rdi)
	add	$64, %rdi
	cmp	CORE_WRITES + 8(%rbx), %rdi
	jb	.Lwrite_line\@
.endm

/*
 * uint32_t name(struct pudica_core *core)
 *
 * `machine` is called on the arena's stack with the core in RBX and RDI and the master key in XMM14
 * and XMM15. It returns a status, with the writing root in those two. `wipe` is a macro that clears
 * the arena and all other vector and mask registers, keeping RAX; `clear_key` clears those two.
 *
 * The key is fetched before XBEGIN, because MMX and debug-register instructions may abort a
 * transaction. An abort restores the registers, key included, so that path clears them too.
 */
.macro STEP name, machine, wipe, clear_key
GLOBAL_ROUTINE \name
	push	%rbp
	mov	%rsp, %rbp
	push	%rbx
	push	%r12
	push	%r13
	push	%r14
	push	%r15
	mov	%rdi, %rbx
	testb	$FLAG_AVX, CORE_FLAGS(%rbx)
	jz	.Lfetch\@
	vzeroupper	/* SSE after AVX may abort a transaction */
.Lfetch\@:
	call	pudica_master_key_fetch
	lea	CORE_ARENA_END(%rbx), %rsp
	testb	$FLAG_TRANSACTION, CORE_FLAGS(%rbx)
	jz	.Lcompute\@
#ifdef __KERNEL__
	jc	.Laborted\@	/* never taken; it shows objtool the path that XBEGIN hides */
#endif
	xbegin	.Laborted\@
	PRELOAD
.Lcompute\@:
	mov	%rbx, %rdi
	call	\machine

	lea	CORE_STACK(%rbx), %rsp
	\wipe
	xor	%ecx, %ecx
	xor	%edx, %edx
	xor	%esi, %esi
	xor	%edi, %edi
	xor	%r8d, %r8d
	xor	%r9d, %r9d
	xor	%r10d, %r10d
	xor	%r11d, %r11d
	/* From here R12 says whether to install a key; only then does one outlive the commit. */
	xor	%r12d, %r12d
	test	%eax, %eax
	jnz	.Lno_install\@
	mov	CORE_FLAGS(%rbx), %r12d
	and	$FLAG_INSTALL, %r12d
	jnz	.Lcommit\@
.Lno_install\@:
	\clear_key
.Lcommit\@:
	testb	$FLAG_TRANSACTION, CORE_FLAGS(%rbx)
	jz	.Lleave\@
	xend
	jmp	.Lleave\@

.Laborted\@:
	or	$STEP_ABORTED, %eax
	xor	%r12d, %r12d
.Lleave\@:
	lea	-40(%rbp), %rsp
	mov	%eax, %r13d
	testb	$FLAG_AVX, CORE_FLAGS(%rbx)
	jz	.Linstall\@
	vzeroupper
.Linstall\@:
	test	%r12d, %r12d
	jz	.Ldone\@
	call	pudica_master_key_install
.Ldone\@:
	\clear_key
	mov	%r13d, %eax
	pop	%r15
	pop	%r14
	pop	%r13
	pop	%r12
	pop	%rbx
	pop	%rbp
	RET
END_ROUTINE \name
.endm

/* clang-format on */

#endif
