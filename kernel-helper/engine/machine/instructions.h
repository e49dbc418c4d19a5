/* SPDX-License-Identifier: MIT */
/*
 * The machine that every interpreter implements. Read by C and by assembly.
 *
 * An operation is a straight-line program, built from public values only (program.h), and a step
 * runs a stretch of it. The machine has an accumulator A, a modulus M and numbered slots, all of
 * them sealed between steps. Each holds `width` numbers side by side, its columns, and every
 * instruction works on all columns at once.
 *
 * The columns are shared out among the jobs of a group, in order, and a job's columns are numbered
 * as its shares. Any that are left over repeat the last job.
 *
 * With F the field size in bytes, R is a power of two, at least 2^(8F), that the engine chooses.
 * A value is "small" if it is below M, or below 3M in the AVX-512 engine.
 * Arithmetic takes small values and gives small values, unless stated otherwise.
 */
#ifndef PUDICA_ENGINE_MACHINE_INSTRUCTIONS_H
#define PUDICA_ENGINE_MACHINE_INSTRUCTIONS_H

/* An instruction has an opcode, a slot S, an argument X and a count of repeats, numbered i. */
#define OP_LOAD 0           /* A = S */
#define OP_STORE 1          /* S = A */
#define OP_MULTIPLY 2       /* A = A * S / R mod M; A may be anything below R / 4 or 2^(8F) */
#define OP_SQUARE 3         /* A = A * A / R mod M */
#define OP_SUBTRACT 4       /* A = A - S mod M */
#define OP_ADD 5            /* A = A + S mod M */
#define OP_REDUCE 6         /* A = A mod M, below M */
#define OP_POWER_OF_TWO 7   /* A = 2^X */
#define OP_PUBLIC_MODULUS 8 /* M = number X of the program's moduli */
#define OP_MODULUS 9        /* M = SLOT_MODULUS = A, odd, of a long F; it takes up the held slots */
#define OP_RECOMBINE 10     /* S, S + 1 = low and high F bytes of A * S + (S + 1); loses A */

/* These two need the modulus of OP_MODULUS. */
#define OP_SECRET_POWER 11 /* A = A^(2^bits of a digit) * the power that digit i of S names */
#define OP_PUBLIC_POWER 12 /* square, then multiply by S if bit i of the number at X is set */

/*
 * X is a row (low half) and a block (high half) of the program's table. In share row % shares, A =
 * the entry of that block that digit `row` of S names. It needs the modulus of OP_PUBLIC_MODULUS,
 * and a program must not write S once it has selected by it.
 */
#define OP_SELECT 13

/* X is a mask of column numbers in these three, which only machines wider than 1 have. */
#define OP_SHUFFLE 14 /* column c takes column (c & ~(X >> 8)) ^ (X & 255) */
#define OP_MERGE 15   /* the columns in X take their value from S */
#define OP_LADDER 16  /* each column c in X is multiplied by column c | 1 */

/* The status is X unless this holds in every column of mask S. That one bit becomes public. */
#define OP_REQUIRE_ZERO 17
#define OP_REQUIRE_NONZERO 18

/*
 * X is an offset (low half) and a size (high half) in bytes, both multiples of 16, and S names a
 * sealing. SEALING_OUTPUT is under the writing root key and the others are under the reading root;
 * a step starts with the master key as both. A load of at most F bytes fills every column, and a
 * longer one gives each job F of its own. Stores take the first column.
 */
#define OP_PUBLIC 19  /* A = the bytes at X in the core */
#define OP_RELEASE 20 /* the bytes at X in the core = A, now public; loses A */
#define OP_FETCH 21   /* A = the bytes at X in the private part of S, decrypted */
#define OP_PUT 22     /* the bytes at X in the private part of S = A, encrypted; loses A */
#define OP_OPEN 23    /* the status is X unless the tag of S is right */
#define OP_TAG 24     /* writes the tag of S */

/* Root keys are never checkpointed, so after either of these the program ends within the step. */
#define OP_TRANSPORT 25   /* the reading root = the transport key of z in S, S + 1; loses A and M */
#define OP_NEXT_MASTER 26 /* the writing root = the key in S, which must match its check value */

#define OP_INVERT 27 /* A = S / A mod M, where S is R^2; for a short F, in some interpreters */
#define OPCODES 28

/* The largest short F. */
#define SHORT_FIELD_MAX 80

/* The most jobs that run side by side. */
#define GROUP_MAX 8

/* A program chooses the length of its digits. Tables are read this many entries at a time. */
#define SHORTEST_DIGIT 4
#define CHUNK_ENTRIES 16
#define LONGEST_POWER_DIGIT 5

/*
 * A slot that is held in registers costs no AES. The AVX-512 engine holds these two, and a secret M
 * lies in them. The AVX2 engine holds as many as fit: these, and then those just below the second.
 */
#define SLOT_ACCUMULATOR 0
#define SLOT_HELD_0 1
#define SLOT_MODULUS SLOT_HELD_0
#define SLOT_HELD_1 12
#define SLOT_POWERS 13      /* from here on only OP_SECRET_POWER reads them; below are variables */
#define WIDEST_VARIABLES 10 /* a program for a long F uses no more */
#define SLOTS (SLOT_POWERS + (1 << LONGEST_POWER_DIGIT))

#define SEALING_CHECKPOINT 0
#define SEALING_CARRIED 1 /* a record within the job's input */
#define SEALING_OUTPUT 2
#define SEALING_RANDOM 3 /* all zero, so that fetching from it gives derived secret bytes */
#define SEALING_CHECK 4
#define SEALING_KEY 5 /* the first job's key; those of the others follow */
#define SEALINGS (SEALING_KEY + GROUP_MAX)

/*
 * The AVX-512 engine has a multiplication for each form of M. A form says where M is, and has the
 * lanes of a column added. Those of two primes leave out the vectors in which the fold has only
 * zeros; a mask names the others.
 */
#define FORM_PUBLIC 0
#define FORM_SECRET 16
#define FORM_SPARSE 32
#define FORM_P256 (FORM_SPARSE + 1)
#define FORM_P521 (FORM_SPARSE + 4)
#define FOLD_VECTORS_P256 0x0d
#define FOLD_VECTORS_P521 0x08

/* How a step ends: a pudica_status, or one of these. */
#define STEP_BAD_KEY 2
#define STEP_FAULT 5 /* the interpreter has no such opcode */
#define STEP_KEY_LOST 6
#define STEP_AGAIN 0x100        /* try the job again, with other random bytes */
#define STEP_REJECTED 0x101     /* a candidate for a new key will not do */
#define STEP_JOB_SHIFT 16       /* from this bit on, the job whose test failed */
#define STEP_ABORTED 0x80000000 /* with XBEGIN's status in the low bits */

#define FLAG_RESUME 1  /* unseal the checkpoint first */
#define FLAG_SUSPEND 2 /* seal it last */
#define FLAG_INSTALL 4 /* on success, the writing root becomes the master key */
#define FLAG_TRANSACTION 8
#define FLAG_AVX 16
#define FLAG_ADX 32
#define FLAG_VAES 64

#endif
