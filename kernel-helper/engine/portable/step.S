/* SPDX-License-Identifier: MIT */
/* The portable engine's frame. It is linked first and aes.S last, with the C in between. */
#include "../machine/frame.h"

.macro WIPE_PORTABLE
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
	pxor	%xmm\n, %xmm\n
	.endr
	mov	$CORE_ARENA, %ecx
.Lwipe_line\@:
	.irp offset, 0, 16, 32, 48
	movdqa	%xmm0, \offset(%rbx, %rcx)
	.endr
	add	$64, %ecx
	cmp	$CORE_ARENA_END, %ecx
	jb	.Lwipe_line\@
.endm

.macro CLEAR_KEY_PORTABLE
	pxor	%xmm14, %xmm14
	pxor	%xmm15, %xmm15
.endm

GLOBAL_LABEL pudica_portable_code
STEP pudica_portable_step, pudica_portable_machine, WIPE_PORTABLE, CLEAR_KEY_PORTABLE
