/* SPDX-License-Identifier: MIT */
/*
 * The master key's home: DR0-DR3 in the kernel, MM0-MM3 in a user thread. It travels to and from
 * there in XMM14 and XMM15.
 */
#include "assembly.h"

#ifdef __KERNEL__

/* A debug register is reached only through a general one. Between these labels, RAX is secret. */
GLOBAL_LABEL pudica_master_key_window

GLOBAL_ROUTINE pudica_master_key_fetch
	mov	%dr0, %rax
	movq	%rax, %xmm14
	mov	%dr1, %rax
	pinsrq	$1, %rax, %xmm14
	mov	%dr2, %rax
	movq	%rax, %xmm15
	mov	%dr3, %rax
	pinsrq	$1, %rax, %xmm15
	xor	%eax, %eax
	RET
END_ROUTINE pudica_master_key_fetch

GLOBAL_ROUTINE pudica_master_key_install
	movq	%xmm14, %rax
	mov	%rax, %dr0
	pextrq	$1, %xmm14, %rax
	mov	%rax, %dr1
	movq	%xmm15, %rax
	mov	%rax, %dr2
	pextrq	$1, %xmm15, %rax
	mov	%rax, %dr3
	xor	%eax, %eax
	RET
END_ROUTINE pudica_master_key_install

GLOBAL_LABEL pudica_master_key_window_end

/* It touches no vector register, so it is safe in any context. */
GLOBAL_ROUTINE pudica_master_key_wipe
	xor	%eax, %eax
	mov	%rax, %dr0
	mov	%rax, %dr1
	mov	%rax, %dr2
	mov	%rax, %dr3
	RET
END_ROUTINE pudica_master_key_wipe

#else

GLOBAL_ROUTINE pudica_master_key_fetch
	movq2dq	%mm0, %xmm14
	movq2dq	%mm1, %xmm15
	punpcklqdq %xmm15, %xmm14
	movq2dq	%mm2, %xmm15
	movq2dq	%mm3, %xmm13
	punpcklqdq %xmm13, %xmm15
	pxor	%xmm13, %xmm13
	RET
END_ROUTINE pudica_master_key_fetch

GLOBAL_ROUTINE pudica_master_key_install
	movdq2q	%xmm14, %mm0
	psrldq	$8, %xmm14
	movdq2q	%xmm14, %mm1
	movdq2q	%xmm15, %mm2
	psrldq	$8, %xmm15
	movdq2q	%xmm15, %mm3
	RET
END_ROUTINE pudica_master_key_install

GLOBAL_ROUTINE pudica_master_key_wipe
	pxor	%mm0, %mm0
	pxor	%mm1, %mm1
	pxor	%mm2, %mm2
	pxor	%mm3, %mm3
	emms
	RET
END_ROUTINE pudica_master_key_wipe

#endif

GLOBAL_ROUTINE pudica_master_key_load
	movdqu	(%rdi), %xmm14
	movdqu	16(%rdi), %xmm15
	call	pudica_master_key_install
	pxor	%xmm14, %xmm14
	pxor	%xmm15, %xmm15
	RET
END_ROUTINE pudica_master_key_load
