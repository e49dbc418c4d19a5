/* The engine's frame around a pod's step, and the few things that C cannot say. */
#include "engine/machine/frame.h"
#include "peapods/runtime/frame.h"

/* All that the flags in EDI name. Unlike VZEROUPPER, VZEROALL does not abort a transaction. */
.macro CLEAR_VECTORS
	test	$FLAG_ZMM, %edi
	jz	.Lno_zmm\@
	.irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	vpxord	%xmm\n, %xmm\n, %xmm\n	/* all 512 bits */
	.endr
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	kxorw	%k\n, %k\n, %k\n
	.endr
.Lno_zmm\@:
	test	$FLAG_AVX, %edi
	jz	.Lno_ymm\@
	vzeroall
.Lno_ymm\@:
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	pxor	%xmm\n, %xmm\n
	.endr
.endm

.macro WIPE_POD
	mov	CORE_FLAGS(%rbx), %edi
	CLEAR_VECTORS
	mov	$CORE_STACK, %ecx
.Lwipe_block\@:
	movdqa	%xmm0, (%rbx, %rcx)
	add	$16, %ecx
	cmp	$CORE_ARENA_END, %ecx
	jb	.Lwipe_block\@
.endm

.macro CLEAR_KEY_POD
	pxor	%xmm14, %xmm14
	pxor	%xmm15, %xmm15
.endm

GLOBAL_LABEL pudica_pod_code
STEP pudica_pod_step, pudica_pod_machine, WIPE_POD, CLEAR_KEY_POD

GLOBAL_ROUTINE pudica_pod_clear_vectors
	CLEAR_VECTORS
	RET
END_ROUTINE pudica_pod_clear_vectors

GLOBAL_ROUTINE pudica_pod_switch
	.irp register, %rbp, %rbx, %r12, %r13, %r14, %r15
	push	\register
	.endr
	mov	%rsp, (%rdi)
	mov	%rsi, %rsp
	.irp register, %r15, %r14, %r13, %r12, %rbx, %rbp
	pop	\register
	.endr
	.irp register, %eax, %ecx, %edx, %r8d, %r9d, %r10d, %r11d
	xor	\register, \register
	.endr
	RET
END_ROUTINE pudica_pod_switch

/* It keeps every general register but R11, so a clone need not save any in case it pauses. */
GLOBAL_ROUTINE pudica_pod_pause
	.irp register, %rax, %rcx, %rdx, %rsi, %rdi, %r8, %r9, %r10, %r10
	push	\register
	.endr
	call	pudica_pod_read_meter
	.irp register, %r10, %r10, %r9, %r8, %rdi, %rsi, %rdx, %rcx, %rax
	pop	\register
	.endr
	RET
END_ROUTINE pudica_pod_pause

/* The compiler treats the vector registers as lost. */
GLOBAL_ROUTINE pudica_pod_cpuid
	push	%rbp
	mov	%rsp, %rbp
	.irp register, %rsi, %rdi, %r8, %r9, %r10, %r11
	push	\register
	.endr
	and	$-16, %rsp
	mov	%eax, %edi
	mov	%ecx, %esi
	call	pudica_pod_ask_cpuid
	mov	4(%rax), %ebx
	mov	8(%rax), %ecx
	mov	12(%rax), %edx
	mov	(%rax), %eax
	lea	-48(%rbp), %rsp
	.irp register, %r11, %r10, %r9, %r8, %rdi, %rsi, %rbp
	pop	\register
	.endr
	RET
END_ROUTINE pudica_pod_cpuid

GLOBAL_LABEL pudica_pod_code_end
