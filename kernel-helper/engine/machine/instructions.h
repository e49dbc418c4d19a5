/* SPDX-License-Identifier: MIT */
/*
 * The machine that every interpreter implements. Read by C and by assembly.
 *
 * An operation is a straight-line program, built from public values only (program.h), and a step
 * runs a stretch of it. The machine has an accumulator A, a modulus M and numbered slots, all of
 * them sealed between steps. Each holds `width` numbers side by side, its columns, and every
 * instruction works on all columns at once.
 *
 * With F the field size in bytes, R is a power of two, at least 2^(8F), that the engine chooses.
 * A value is "small" if it is below M in the portable engine, or below 2M in the register engine.
 * Arithmetic takes small values and gives small values, unless stated otherwise.
 */
#ifndef PUDICA_ENGINE_MACHINE_INSTRUCTIONS_H
#define PUDICA_ENGINE_MACHINE_INSTRUCTIONS_H

/* An instruction has an opcode, a slot S, an argument X and a count of repeats, numbered i. */
#define OP_LOAD 0          /* A = S */
#define OP_STORE 1         /* S = A */
#define OP_MULTIPLY 2      /* A = A * S / R mod M; A may be anything below R / 2 or 2^(8F) */
#define OP_SQUARE 3        /* A = A * A / R mod M */
#define OP_SUBTRACT 4      /* A = A - S mod M */
#define OP_ADD 5           /* A = A + S mod M */
#define OP_REDUCE 6        /* A = A mod M, below M */
#define OP_MODULUS 7       /* M = A, which is odd */
#define OP_POWER_OF_TWO 8  /* A = 2^X */
#define OP_RECOMBINE 9     /* S, S + 1 = low and high F bytes of A * S + (S + 1); loses A */
#define OP_SECRET_POWER 10 /* square four times, multiply by the power that digit i of S names */
#define OP_PUBLIC_POWER 11 /* square, then multiply by S if bit i of the number at X is set */
#define OP_SELECT 12       /* A = from block X of the program's table, the entry that S names */

/* X is a mask of column numbers in these three, which only machines wider than 1 have. */
#define OP_SHUFFLE 13 /* column c takes column (c & ~(X >> 8)) ^ (X & 255) */
#define OP_MERGE 14   /* the columns in X take their value from S */
#define OP_LADDER 15  /* each column c in X is multiplied by column c | 1 */

/* The status is X if the condition fails. That one bit becomes public. */
#define OP_REQUIRE_ZERO 16    /* in every column */
#define OP_REQUIRE_NONZERO 17 /* in every column */

/*
 * X is an offset (low half) and a size (high half) in bytes, both multiples of 16, and S names a
 * sealing. SEALING_OUTPUT is under the writing root key and the others are under the reading root;
 * a step starts with the master key as both. Loads fill every column, and stores take the first.
 */
#define OP_PUBLIC 18  /* A = the bytes at X in the core */
#define OP_RELEASE 19 /* the bytes at X in the core = A, now public; loses A */
#define OP_FETCH 20   /* A = the bytes at X in the private part of S, decrypted */
#define OP_PUT 21     /* the bytes at X in the private part of S = A, encrypted; loses A */
#define OP_OPEN 22    /* the status is X unless the tag of S is right */
#define OP_TAG 23     /* writes the tag of S */

/* Root keys are never checkpointed, so after either of these the program ends within the step. */
#define OP_TRANSPORT 24   /* the reading root = the transport key of z in S, S + 1; loses A and M */
#define OP_NEXT_MASTER 25 /* the writing root = the key in S, which must match its check value */

#define OP_INVERT 26 /* A = S / A mod M, where S is R^2; only at width 1, and for a short F */
#define OPCODES 27

/* The largest short F. */
#define SHORT_FIELD_MAX 80

#define DIGIT_BITS 4
#define DIGIT_VALUES 16

#define SLOT_ACCUMULATOR 0
#define SLOT_MODULUS 1
#define SLOT_POWERS 12 /* the first of 16 that only OP_SECRET_POWER reads; below are variables */
#define SLOTS (SLOT_POWERS + DIGIT_VALUES)

#define SEALING_KEY 0     /* the job's key */
#define SEALING_CARRIED 1 /* a record within the job's input */
#define SEALING_OUTPUT 2
#define SEALING_RANDOM 3 /* all zero, so that fetching from it gives derived secret bytes */
#define SEALING_CHECK 4
#define SEALING_CHECKPOINT 5
#define SEALINGS 6

/* How a step ends: a pudica_status, or one of these. */
#define STEP_BAD_KEY 2
#define STEP_FAULT 5 /* the interpreter has no such opcode */
#define STEP_KEY_LOST 6
#define STEP_AGAIN 0x100        /* try the job again, with other random bytes */
#define STEP_REJECTED 0x101     /* a candidate for a new key will not do */
#define STEP_ABORTED 0x80000000 /* with XBEGIN's status in the low bits */

#define FLAG_RESUME 1  /* unseal the checkpoint first */
#define FLAG_SUSPEND 2 /* seal it last */
#define FLAG_INSTALL 4 /* on success, the writing root becomes the master key */
#define FLAG_TRANSACTION 8
#define FLAG_AVX 16
#define FLAG_ADX 32

#endif
