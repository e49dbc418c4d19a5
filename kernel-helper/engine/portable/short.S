/* SPDX-License-Identifier: MIT */
/*
 * Arithmetic on numbers that fit in registers: of 4 or 6 limbs, or below P-521's prime. bignum.h has
 * the contracts. Only the multiplication needs MULX and ADX.
 */
#include "../machine/assembly.h"

#define LOW %rax
#define HIGH %rbx
#define MODULUS %rcx
#define FIRST %rsi
#define SECOND %rdi
#define NEGATED_INVERSE (%rsp)

/* Applies `lowest` to limb 0 at `base` and the first register, and `others` to the rest in turn. */
.macro FROM_MEMORY lowest, others, base, at, limb, more:vararg
	\lowest	\at(\base), \limb
	.ifnb \more
	FROM_MEMORY \others, \others, \base, (\at+8), \more
	.endif
.endm

.macro TO_MEMORY base, at, limb, more:vararg
	mov	\limb, \at(\base)
	.ifnb \more
	TO_MEMORY \base, (\at+8), \more
	.endif
.endm

.macro CLEAR limbs:vararg
	.irp limb, \limbs
	xor	\limb, \limb
	.endr
.endm

/* The number at RDI = top and limbs, which are below 2M, less M unless that borrows. */
.macro REDUCE_ONCE top, limbs:vararg
	TO_MEMORY %rdi, 0, \limbs
	FROM_MEMORY sub, sbb, MODULUS, 0, \limbs
	sbb	$0, \top
	FROM_MEMORY cmovc, cmovc, %rdi, 0, \limbs
	TO_MEMORY %rdi, 0, \limbs
.endm

/* The registers += RDX * the number at `base`, which has two limbs fewer. Both flags start clear. */
.macro ADD_PRODUCT base, at, lower, upper, next, more:vararg
	mulx	\at(\base), LOW, HIGH
	adcx	LOW, \lower
	adox	HIGH, \upper
	.ifnb \more
	ADD_PRODUCT \base, (\at+8), \upper, \next, \more
	.else
	mov	$0, %eax
	adcx	LOW, \upper
	adox	LOW, \next
	adcx	LOW, \next
	.endif
.endm

/* These add the multiple of M that clears the lowest register. */
.macro CLEAR_LOWEST lowest, more:vararg
	mov	NEGATED_INVERSE, %rdx
	imul	\lowest, %rdx
	xor	%eax, %eax
	ADD_PRODUCT MODULUS, 0, \lowest, \more
.endm

/* P-256's prime is its top limb * 2^192 + 2^96 - 1, so the factor is the lowest register itself. */
.macro CLEAR_LOWEST_P256 lowest, a, b, c, d, top
	mov	\lowest, %rdx
	mulx	24(MODULUS), LOW, HIGH
	shl	$32, \lowest
	shr	$32, %rdx
	add	\lowest, \a
	adc	%rdx, \b
	adc	LOW, \c
	adc	HIGH, \d
	adc	$0, \top
	xor	\lowest, \lowest
.endm

.macro FINISH_PRODUCT_4 a, b, c, d, top, zero
	REDUCE_ONCE \top, \a, \b, \c, \d
.endm

.macro FINISH_PRODUCT_6 a, b, c, d, e, f, top, zero
	REDUCE_ONCE \top, \a, \b, \c, \d, \e, \f
.endm

/*
 * sum = (sum + limb `row` of first * second) / 2^64 mod M, and so on for the later rows. The lowest
 * register, once cleared, serves as the highest.
 */
.macro ROWS limbs, clear_lowest, row, lowest, more:vararg
	.if \row < \limbs
	mov	8*\row(FIRST), %rdx
	xor	%eax, %eax
	ADD_PRODUCT SECOND, 0, \lowest, \more
	\clear_lowest \lowest, \more
	ROWS	\limbs, \clear_lowest, (\row+1), \more, \lowest
	.else
	pop	%rax
	pop	%rdi
	FINISH_PRODUCT_\limbs \lowest, \more
	.endif
.endm

.macro PUSH_ALL register, more:vararg
	push	\register
	.ifnb \more
	PUSH_ALL \more
	.endif
.endm

.macro POP_ALL register, more:vararg
	.ifnb \more
	POP_ALL	\more
	.endif
	pop	\register
.endm

/* `saved` are the callee's registers among the limbs + 2 that hold the sum. */
.macro MULTIPLY name, limbs, clear_lowest, saved:vararg
GLOBAL_ROUTINE pudica_short_multiply_\name
	PUSH_ALL HIGH, \saved, %rdi
	pushq	MODULUS_NEGATED_INVERSE(%rcx)
	mov	MODULUS_VALUE(%rcx), MODULUS
	mov	%rdx, SECOND
	CLEAR	%r8, %r9, %r10, %r11, \saved
	ROWS	\limbs, \clear_lowest, 0, %r8, %r9, %r10, %r11, \saved
	POP_ALL	HIGH, \saved
	RET
END_ROUTINE pudica_short_multiply_\name
.endm

/* Adds M to the difference, and takes that back unless the difference had borrowed. */
.macro SUBTRACT limbs, registers:vararg
GLOBAL_ROUTINE pudica_short_subtract_\limbs
	push	%rbx
	mov	MODULUS_VALUE(%rcx), MODULUS
	FROM_MEMORY mov, mov, FIRST, 0, \registers
	FROM_MEMORY sub, sbb, %rdx, 0, \registers
	sbb	%edx, %edx
	TO_MEMORY %rdi, 0, \registers
	FROM_MEMORY add, adc, MODULUS, 0, \registers
	test	%edx, %edx
	FROM_MEMORY cmovz, cmovz, %rdi, 0, \registers
	TO_MEMORY %rdi, 0, \registers
	pop	%rbx
	RET
END_ROUTINE pudica_short_subtract_\limbs
.endm

/* ADD_PRODUCT, for a number that has one limb fewer than the registers and cannot overflow them. */
.macro ADD_SHORT_PRODUCT at, lower, upper, more:vararg
	mulx	\at(SECOND), LOW, HIGH
	adcx	LOW, \lower
	adox	HIGH, \upper
	.ifnb \more
	ADD_SHORT_PRODUCT (\at+8), \upper, \more
	.else
	adc	$0, \upper
	.endif
.endm

/*
 * ROWS for 2^521 - 1, below which a number has nine limbs of the field's ten. The multiple of that
 * prime which clears the lowest register only adds the same register 521 bits higher.
 */
.macro ROWS_P521 row, lowest, a, b, c, d, e, f, g, h, top
	.if \row < 10
	mov	(%rsp), %rdx
	mov	8*\row(%rdx), %rdx
	xor	\top, \top
	ADD_SHORT_PRODUCT 0, \lowest, \a, \b, \c, \d, \e, \f, \g, \h, \top
	mov	\lowest, %rdx
	shl	$9, \lowest
	shr	$55, %rdx
	add	\lowest, \h
	adc	%rdx, \top
	ROWS_P521 (\row+1), \a, \b, \c, \d, \e, \f, \g, \h, \top, \lowest
	.else
	POP_ALL	%rdi, %rdx, %rax
	TO_MEMORY %rdi, 0, \lowest, \a, \b, \c, \d, \e, \f, \g, \h
	movq	$0, 72(%rdi)
	FROM_MEMORY sub, sbb, %rdx, 0, \lowest, \a, \b, \c, \d, \e, \f, \g, \h
	FROM_MEMORY cmovc, cmovc, %rdi, 0, \lowest, \a, \b, \c, \d, \e, \f, \g, \h
	TO_MEMORY %rdi, 0, \lowest, \a, \b, \c, \d, \e, \f, \g, \h
	.endif
.endm

GLOBAL_ROUTINE pudica_short_multiply_p521
	mov	MODULUS_VALUE(%rcx), %rax
	PUSH_ALL HIGH, %r12, %r13, %r14, %r15, %rdi, %rax, FIRST
	mov	%rdx, SECOND
	CLEAR	%r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15, %rcx
	ROWS_P521 0, %r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15, %rcx, %rsi
	POP_ALL	HIGH, %r12, %r13, %r14, %r15
	RET
END_ROUTINE pudica_short_multiply_p521

MULTIPLY p256, 4, CLEAR_LOWEST_P256, %r12, %r13
MULTIPLY 4, 4, CLEAR_LOWEST, %r12, %r13
MULTIPLY 6, 6, CLEAR_LOWEST, %r12, %r13, %r14, %r15
SUBTRACT 4, %r8, %r9, %r10, %r11
SUBTRACT 6, %r8, %r9, %r10, %r11, %rax, %rbx
