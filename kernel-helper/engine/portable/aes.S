/* SPDX-License-Identifier: MIT */
/* aes.h has the contracts. Sixteen registers cannot keep a schedule, so each pass expands anew. */
#include "../machine/assembly.h"

/* XMM0-XMM3 are the blocks being encrypted. */
#define ROUND_EVEN %xmm4
#define ROUND_ODD %xmm5
#define TEMP %xmm6
#define TEMP2 %xmm7
#define KEY_LOW %xmm8
#define KEY_HIGH %xmm9
#define CHECKPOINT_LOW %xmm10
#define CHECKPOINT_HIGH %xmm11
#define READING_LOW %xmm12
#define READING_HIGH %xmm13
#define WRITING_LOW %xmm14
#define WRITING_HIGH %xmm15

.macro ON_BLOCKS instruction, key
	.irp block, %xmm0, %xmm1, %xmm2, %xmm3
	\instruction \key, \block
	.endr
.endm

/* Turns `key`, two round keys back, into the next one. `word` picks RotWord or not. */
.macro NEXT_ROUND_KEY key, previous, constant, word
	aeskeygenassist $\constant, \previous, TEMP
	pshufd	$\word, TEMP, TEMP
	.irp bytes, 4, 8
	movdqa	\key, TEMP2
	pslldq	$\bytes, TEMP2
	pxor	TEMP2, \key
	.endr
	pxor	TEMP, \key
.endm

/* XMM0-XMM3 = AES-256(current key, each). Changes no general register. */
ROUTINE encrypt
	movdqa	KEY_LOW, ROUND_EVEN
	movdqa	KEY_HIGH, ROUND_ODD
	ON_BLOCKS pxor, ROUND_EVEN
	.irp constant, 1, 2, 4, 8, 16, 32
	ON_BLOCKS aesenc, ROUND_ODD
	NEXT_ROUND_KEY ROUND_EVEN, ROUND_ODD, \constant, 0xff
	ON_BLOCKS aesenc, ROUND_EVEN
	NEXT_ROUND_KEY ROUND_ODD, ROUND_EVEN, 0, 0xaa
	.endr
	ON_BLOCKS aesenc, ROUND_ODD
	NEXT_ROUND_KEY ROUND_EVEN, ROUND_ODD, 64, 0xff
	ON_BLOCKS aesenclast, ROUND_EVEN
	RET
END_ROUTINE encrypt

.macro CONSTANT high, low, register
	mov	$\low, %rax
	movq	%rax, \register
	mov	$\high, %rax
	pinsrq	$1, %rax, \register
.endm

.macro ABSORB block
	pxor	\block, %xmm0
	pxor	\block, %xmm1
.endm

/*
 * Two CMACs at once, in XMM0 and XMM1, of the RSI bytes at RDI; leaves RDI after them. What the two
 * registers hold at the start is XORed into the first block.
 */
ROUTINE cmac
1:	movdqu	(%rdi), TEMP
	ABSORB	TEMP
	pxor	%xmm3, %xmm3
	call	encrypt
	add	$16, %rdi
	sub	$16, %rsi
	cmp	$16, %rsi
	ja	1b
	/* The last block takes the subkey: XMM3, the encrypted zero block, doubled in GF(2^128). */
	CONSTANT 0x0001020304050607, 0x08090a0b0c0d0e0f, TEMP2
	pshufb	TEMP2, %xmm3
	pshufd	$0x13, %xmm3, TEMP
	psrad	$31, TEMP
	CONSTANT 1, 0x87, %xmm2
	pand	%xmm2, TEMP
	paddq	%xmm3, %xmm3
	pxor	TEMP, %xmm3
	pshufb	TEMP2, %xmm3
	movdqu	(%rdi), TEMP
	pxor	TEMP, %xmm3
	ABSORB	%xmm3
	add	$16, %rdi
	jmp	encrypt
END_ROUTINE cmac

.macro MOVE_KEY from_low, from_high, to_low, to_high
	movdqa	\from_low, \to_low
	movdqa	\from_high, \to_high
.endm

GLOBAL_ROUTINE pudica_aes_begin
	MOVE_KEY WRITING_LOW, WRITING_HIGH, READING_LOW, READING_HIGH
	RET
END_ROUTINE pudica_aes_begin

GLOBAL_ROUTINE pudica_aes_derive
	MOVE_KEY READING_LOW, READING_HIGH, KEY_LOW, KEY_HIGH
	test	%esi, %esi
	jz	1f
	MOVE_KEY WRITING_LOW, WRITING_HIGH, KEY_LOW, KEY_HIGH
1:	shl	$24, %edx
	movd	%edx, %xmm0
	add	$1 << 24, %edx
	movd	%edx, %xmm1
	mov	SEALING_KDF_SIZE(%rdi), %esi
	call	cmac
	MOVE_KEY %xmm0, %xmm1, KEY_LOW, KEY_HIGH
	RET
END_ROUTINE pudica_aes_derive

GLOBAL_ROUTINE pudica_aes_use_checkpoint_key
	MOVE_KEY CHECKPOINT_LOW, CHECKPOINT_HIGH, KEY_LOW, KEY_HIGH
	RET
END_ROUTINE pudica_aes_use_checkpoint_key

GLOBAL_ROUTINE pudica_aes_keep_checkpoint_key
	MOVE_KEY KEY_LOW, KEY_HIGH, CHECKPOINT_LOW, CHECKPOINT_HIGH
	RET
END_ROUTINE pudica_aes_keep_checkpoint_key

#ifdef PUDICA_PEAPODS
GLOBAL_ROUTINE pudica_aes_store_key
	movdqu	KEY_LOW, (%rdi)
	movdqu	KEY_HIGH, 16(%rdi)
	RET
END_ROUTINE pudica_aes_store_key

GLOBAL_ROUTINE pudica_aes_load_key
	movdqu	(%rdi), KEY_LOW
	movdqu	16(%rdi), KEY_HIGH
	RET
END_ROUTINE pudica_aes_load_key
#endif

/* XMM0-XMM3 = the keystream of counter RCX from block R8D on, which it advances. */
ROUTINE keystream
	.irp block, %xmm0, %xmm1, %xmm2, %xmm3
	movq	%rcx, \block
	pinsrb	$15, %r8d, \block
	inc	%r8d
	.endr
	jmp	encrypt
END_ROUTINE keystream

GLOBAL_ROUTINE pudica_aes_ctr
1:	call	keystream
	.irp block, %xmm0, %xmm1, %xmm2, %xmm3
	movdqu	(%rsi), TEMP
	pxor	\block, TEMP
	movdqu	TEMP, (%rdi)
	add	$16, %rsi
	add	$16, %rdi
	sub	$16, %rdx
	jz	2f
	.endr
	jmp	1b
2:	RET
END_ROUTINE pudica_aes_ctr

GLOBAL_ROUTINE pudica_aes_append_tag
	pxor	%xmm0, %xmm0
	call	cmac
	movdqu	%xmm0, (%rdi)
	RET
END_ROUTINE pudica_aes_append_tag

/* Whether XMM0 equals the 16 bytes at RDI. */
ROUTINE matches
	movdqu	(%rdi), TEMP
	pxor	%xmm0, TEMP
	xor	%eax, %eax
	ptest	TEMP, TEMP
	setz	%al
	RET
END_ROUTINE matches

GLOBAL_ROUTINE pudica_aes_tag_matches
	pxor	%xmm0, %xmm0
	call	cmac
	jmp	matches
END_ROUTINE pudica_aes_tag_matches

GLOBAL_ROUTINE pudica_aes_key_starts_with
	movdqa	KEY_LOW, %xmm0
	jmp	matches
END_ROUTINE pudica_aes_key_starts_with

GLOBAL_ROUTINE pudica_aes_unseal_writing_root
	xor	%ecx, %ecx
	xor	%r8d, %r8d
	call	keystream
	movdqu	(%rdi), WRITING_LOW
	movdqu	16(%rdi), WRITING_HIGH
	pxor	%xmm0, WRITING_LOW
	pxor	%xmm1, WRITING_HIGH
	RET
END_ROUTINE pudica_aes_unseal_writing_root

GLOBAL_ROUTINE pudica_aes_extract_reading_root
	pxor	KEY_LOW, KEY_LOW
	pxor	KEY_HIGH, KEY_HIGH
	CONSTANT 0, 1, %xmm0
	CONSTANT 0, 2, %xmm1
	call	encrypt
	mov	$384, %esi
	call	cmac
	MOVE_KEY %xmm0, %xmm1, READING_LOW, READING_HIGH
	RET
END_ROUTINE pudica_aes_extract_reading_root

GLOBAL_LABEL pudica_portable_code_end
