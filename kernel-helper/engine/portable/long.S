/* SPDX-License-Identifier: MIT */
/*
 * Montgomery multiplication of long numbers with MULX and ADX; bignum.h has the contract.
 *
 * One operand is cut into blocks of eight limbs. The other streams past a block limb by limb,
 * while the part of the sum that is still growing, the window, stays in R8 and up.
 */
#include "../machine/assembly.h"

#define BLOCK_LIMBS 8
#define BLOCK_BYTES 64

#define LOW %rax
#define LEAVING %rbx
#define LIMBS %rcx /* the stream */
#define FACTORS %rsi /* the block */
#define SUM %rdi

#define OUT 0(%rsp)
#define FIRST 8(%rsp)
#define SECOND 16(%rsp)
#define MODULUS 24(%rsp)
#define NEGATED_INVERSE 32(%rsp)
#define PRODUCT 40(%rsp)
#define SIZE 48(%rsp) /* of a number, in bytes */
#define BLOCK 56(%rsp) /* its offset */
#define STREAM_END 64(%rsp)
#define QUOTIENTS 72
#define FRAME_SIZE 136

/* Invokes `action` with each limb's offset and register. */
.macro OVER_WINDOW action
	.irp n, 8, 9, 10, 11, 12, 13, 14, 15
	\action (8*\n-64), %r\n
	.endr
.endm

.macro CLEAR_LIMB offset, limb
	xor	\limb, \limb
.endm

.macro LOAD_LIMB offset, limb
	mov	\offset(SUM), \limb
.endm

.macro STORE_LIMB offset, limb
	mov	\limb, \offset(SUM)
.endm

.macro NEXT_FACTOR width, index, lower, upper
	.if \index < \width
	adox	\upper, \lower
	mulx	8*\index(FACTORS), LOW, \upper
	adcx	LOW, \lower
	.elseif \index == \width
	mov	$0, %eax
	adox	LOW, \lower
	adcx	LOW, \lower
	.endif
.endm

/*
 * window = (window + RDX * the block's first `width` limbs + limb) / 2^64, where `limb`, if given,
 * takes the remainder.
 */
.macro ROW width, limb
	xor	%eax, %eax
	mov	%r8, LEAVING
	mulx	(FACTORS), LOW, %r8
	adcx	LOW, LEAVING
	.ifnb \limb
	adox	\limb, LEAVING
	mov	LEAVING, \limb
	.endif
	NEXT_FACTOR \width, 1, %r8, %r9
	NEXT_FACTOR \width, 2, %r9, %r10
	NEXT_FACTOR \width, 3, %r10, %r11
	NEXT_FACTOR \width, 4, %r11, %r12
	NEXT_FACTOR \width, 5, %r12, %r13
	NEXT_FACTOR \width, 6, %r13, %r14
	NEXT_FACTOR \width, 7, %r14, %r15
	NEXT_FACTOR \width, 8, %r15, none
.endm

/* sum += block * the limbs up to STREAM_END, whose count is even. The window keeps the top. */
.macro STREAM
	jmp	.Ltest\@
.Lrows\@:
	mov	(LIMBS), %rdx
	ROW	BLOCK_LIMBS, (SUM)
	mov	8(LIMBS), %rdx
	ROW	BLOCK_LIMBS, 8(SUM)
	add	$16, LIMBS
	add	$16, SUM
.Ltest\@:
	cmp	STREAM_END, LIMBS
	jb	.Lrows\@
.endm

.macro BEGIN_BLOCKS streamed
	mov	\streamed, %rax
	add	SIZE, %rax
	mov	%rax, STREAM_END
	movq	$0, BLOCK
.endm

.macro AT_BLOCK base, register
	mov	\base, \register
	add	BLOCK, \register
.endm

.macro NEXT_BLOCK again
	mov	BLOCK, %rax
	add	$BLOCK_BYTES, %rax
	mov	%rax, BLOCK
	cmp	SIZE, %rax
	jb	\again
.endm

/* Ends a loop over RCX, which counts bytes up to zero, and keeps the flags. */
.macro UNTIL_ZERO stride, again
	lea	\stride(%rcx), %rcx
	jrcxz	.Ldone\@
	jmp	\again
.Ldone\@:
.endm

.macro MULTIPLY
	BEGIN_BLOCKS FIRST
.Lblock\@:
	AT_BLOCK SECOND, FACTORS
	AT_BLOCK PRODUCT, SUM
	mov	FIRST, LIMBS
	OVER_WINDOW CLEAR_LIMB
	STREAM
	OVER_WINDOW STORE_LIMB
	NEXT_BLOCK .Lblock\@
.endm

/* Each limb meets only the limbs below it. Then the sum is doubled, and the squares are added. */
.macro SQUARE
	BEGIN_BLOCKS FIRST
.Lblock\@:
	AT_BLOCK FIRST, FACTORS
	AT_BLOCK PRODUCT, SUM
	add	BLOCK, SUM
	OVER_WINDOW CLEAR_LIMB
	.irp below, 1, 2, 3, 4, 5, 6, 7
	mov	8*\below(FACTORS), %rdx
	ROW	\below, 8*\below(SUM)
	.endr
	lea	BLOCK_BYTES(FACTORS), LIMBS
	add	$BLOCK_BYTES, SUM
	STREAM
	OVER_WINDOW STORE_LIMB
	NEXT_BLOCK .Lblock\@

	mov	PRODUCT, SUM
	mov	SIZE, %rcx
	neg	%rcx
	mov	STREAM_END, %rsi
	xor	%eax, %eax
.Ldouble\@:
	.set	.Lat, 0
	.rept BLOCK_LIMBS
	mov	.Lat(%rsi, %rcx), %rdx
	mulx	%rdx, %r8, %r9
	mov	2*.Lat(SUM), %r10
	mov	2*.Lat+8(SUM), %r11
	adcx	%r10, %r10
	adcx	%r11, %r11
	adox	%r8, %r10
	adox	%r9, %r11
	mov	%r10, 2*.Lat(SUM)
	mov	%r11, 2*.Lat+8(SUM)
	.set	.Lat, .Lat + 8
	.endr
	lea	2*BLOCK_BYTES(SUM), SUM
	UNTIL_ZERO BLOCK_BYTES, .Ldouble\@
.endm

/* Clears the product's low half block by block. Each cleared block keeps its own last window. */
.macro REDUCE
	BEGIN_BLOCKS MODULUS
.Lblock\@:
	AT_BLOCK PRODUCT, SUM
	OVER_WINDOW LOAD_LIMB
	mov	MODULUS, FACTORS
	.set	.Lat, QUOTIENTS
	.rept BLOCK_LIMBS
	mov	NEGATED_INVERSE, %rdx
	imul	%r8, %rdx
	mov	%rdx, .Lat(%rsp)
	ROW	BLOCK_LIMBS
	.set	.Lat, .Lat + 8
	.endr
	lea	BLOCK_BYTES(FACTORS), LIMBS
	lea	QUOTIENTS(%rsp), FACTORS
	add	$BLOCK_BYTES, SUM
	STREAM
	sub	SIZE, SUM
	OVER_WINDOW STORE_LIMB
	NEXT_BLOCK .Lblock\@
.endm

/* out = the two halves' sum, less M unless that borrows. The overflow flag chains sum + ~M + 1. */
.macro FINISH
	mov	SIZE, %rdx
	mov	PRODUCT, %r8
	add	%rdx, %r8
	lea	(%r8, %rdx), %r9
	mov	STREAM_END, %r10
	mov	OUT, %r11
	add	%rdx, %r11
	neg	%rdx
	mov	%rdx, %rcx
	mov	$0x7fffffff, %eax
	add	$1, %eax
.Lsubtract\@:
	.set	.Lat, 0
	.rept BLOCK_LIMBS
	mov	.Lat(%r9, %rcx), %rax
	adcx	.Lat(%r8, %rcx), %rax
	mov	%rax, .Lat(%r9, %rcx)
	mov	.Lat(%r10, %rcx), %rbx
	not	%rbx
	adox	%rax, %rbx
	mov	%rbx, .Lat(%r11, %rcx)
	.set	.Lat, .Lat + 8
	.endr
	UNTIL_ZERO BLOCK_BYTES, .Lsubtract\@
	mov	%rdx, %rcx
	setc	%al
	seto	%bl
	or	%bl, %al
.Lchoose\@:
	.set	.Lat, 0
	.rept BLOCK_LIMBS
	mov	.Lat(%r11, %rcx), %rax
	cmovz	.Lat(%r9, %rcx), %rax
	mov	%rax, .Lat(%r11, %rcx)
	.set	.Lat, .Lat + 8
	.endr
	UNTIL_ZERO BLOCK_BYTES, .Lchoose\@
.endm

GLOBAL_ROUTINE pudica_long_multiply
	.irp saved, %rbx, %r12, %r13, %r14, %r15
	push	\saved
	.endr
	sub	$FRAME_SIZE, %rsp
	mov	%rdi, OUT
	mov	%rsi, FIRST
	mov	%rdx, SECOND
	mov	MODULUS_VALUE(%rcx), %rax
	mov	%rax, MODULUS
	mov	MODULUS_NEGATED_INVERSE(%rcx), %rax
	mov	%rax, NEGATED_INVERSE
	mov	MODULUS_PRODUCT(%rcx), SUM
	mov	SUM, PRODUCT
	mov	MODULUS_LIMBS(%rcx), %eax
	shl	$3, %eax
	mov	%rax, SIZE
	OVER_WINDOW CLEAR_LIMB
1:	OVER_WINDOW STORE_LIMB
	add	$BLOCK_BYTES, SUM
	sub	$BLOCK_BYTES, %eax
	jnz	1b

	cmp	%rsi, %rdx
	je	2f
	MULTIPLY
	jmp	3f
2:	SQUARE
3:	REDUCE
	FINISH
	add	$FRAME_SIZE, %rsp
	.irp saved, %r15, %r14, %r13, %r12, %rbx
	pop	\saved
	.endr
	RET
END_ROUTINE pudica_long_multiply
