/* SPDX-License-Identifier: MIT */
/* All the memory that one core's jobs use. */
#ifndef PUDICA_ENGINE_MACHINE_CORE_H
#define PUDICA_ENGINE_MACHINE_CORE_H

#include "instructions.h"
#include "record_format.h"
#include "settings.h"
#include "status.h"

#define CACHE_LINE 64
#define LINE_ALIGNED __attribute__((__aligned__(CACHE_LINE)))

/* The AVX-512 engine holds a value in five vectors of eight 52-bit limbs. */
#define VECTOR_LANES 8
#define VECTORS 5
#define LIMB_BITS 52
#define VECTOR_SLOT_SIZE 320

#define LIMBS_MAX (PUDICA_FIELD_MAX / 8)
#define PROGRAM_MAX 5632
#define READ_RANGES_MAX 8
#define KNOWN_PLANS_MAX 8

struct instruction {
  uint8_t opcode;
  uint8_t slot;
  uint16_t count; /* repeats, numbered from count - 1 down to 0; each is a unit of work */
  uint32_t argument;
};

/* How to get a record's keys, and where in the core the record lies. */
struct sealing {
  uint8_t kdf_input[64 + SHORT_FIELD_MAX]; /* with its block counter left zero */
  uint32_t kdf_size;
  uint32_t start;
  uint32_t private_part;
  uint32_t tag;
};

/* Whole cache lines. */
struct range {
  const volatile uint8_t *begin;
  const volatile uint8_t *end;
};

/* What the next step does. */
struct step {
  const struct instruction *next;
  uint32_t repeats; /* left of `next` */
  uint32_t units;   /* at least 1 */
  uint32_t flags;
  uint32_t read_ranges;
  uint64_t counter; /* for the step's first write; no other attempt at the job comes near it */
  struct range writes;
  struct range reads[READ_RANGES_MAX];
};

/* A modulus that is no secret, worked out beforehand for each layout. */
struct public_modulus {
  uint64_t limbs[VECTORS][VECTOR_LANES];
  uint64_t fold[VECTORS][VECTOR_LANES];   /* 2^-52 mod M for one lane, and else 2^-104 */
  uint64_t negated_inverse[VECTOR_LANES]; /* -1 / M mod 2^52 */
  uint64_t words[SHORT_FIELD_MAX / 8];
  uint64_t negated_word_inverse; /* -1 / M mod 2^64 */
  uint32_t form;
  uint8_t parity; /* makes that of the whole zero */
} LINE_ALIGNED;

#define PUBLIC_MODULI 3

/* How the job's numbers lie in the engine. The arrays serve the AVX-512 engine, lane by lane. */
struct geometry {
  uint64_t nth_lane[VECTOR_LANES][VECTOR_LANES]; /* [n] is lane n of the lane's column */
  uint64_t limb_masks[VECTORS][VECTOR_LANES];    /* the bits that lie within F bytes */
  uint64_t last_lane[VECTOR_LANES];
  uint64_t lane_bit[VECTOR_LANES]; /* the weight of the lane's lowest limb */
  uint64_t job_bit[VECTOR_LANES];  /* where the lane's job begins, in a field for each */
  uint64_t column[VECTOR_LANES];
  uint64_t share[VECTOR_LANES];
  uint64_t share_bit[VECTOR_LANES];   /* where the share's digit begins, past the first share's */
  uint64_t first_entry[VECTOR_LANES]; /* a block has all entries of one lane before the next's */
  const uint64_t *table;              /* what OP_SELECT reads */
  const struct public_modulus *moduli;
  uint32_t field_size;
  uint32_t width;
  uint32_t lanes;      /* to a column */
  uint32_t used_lanes; /* of those; R = 2^(260 * used_lanes) */
  uint32_t spare_bits; /* R = 2^(8F + spare_bits) */
  uint32_t variables;  /* slots in use below SLOT_POWERS */
  uint32_t block_size; /* bytes in one block of the table */
  uint32_t digit_bits; /* a block has an entry for each value of a digit */
  uint32_t jobs;
  uint32_t shares; /* columns to a job */
};

/* Everything that a program depends on, so that equal recipes can share one. */
struct recipe {
  const uint64_t *table;               /* for OP_SELECT, in the interpreter's layout */
  const struct public_modulus *moduli; /* PUBLIC_MODULI of them, if there is a table */
  uint32_t operation;
  uint32_t shape;
  uint32_t field_size;    /* F */
  uint32_t jobs;          /* side by side */
  uint32_t digit_bits;    /* at least SHORTEST_DIGIT */
  uint32_t variables;     /* slots in use below SLOT_POWERS */
  uint32_t last_flags;    /* further flags of the last step */
  uint32_t exponent_bits; /* of a public exponent */
  uint32_t carried_size;  /* of the private part that passes from one record to another */
  uint32_t variant;       /* the operation's own */
};

/* A place in a program. */
struct cursor {
  uint32_t instruction;
  uint32_t repeats_done;
};

/* A stretch of the table, in bytes. A step of a transaction selects from two at most. */
struct blocks {
  uint32_t first, end;
};

/* One step's share of a program. */
struct plan {
  struct cursor start, end;
  struct blocks blocks[2];
  uint32_t units;
  uint32_t cycles; /* an estimate */
};

/* Planning a long program anew would cost a tenth of running it, so its first steps are kept. */
struct known_plans {
  uint32_t budget;
  uint32_t transactions;
  uint32_t count;
  struct plan plans[KNOWN_PLANS_MAX];
};

/* A stretch of a program. Between the two that a program may have, public code runs. */
struct act {
  uint32_t last_cut; /* its instructions from this one on run within one step */
  uint32_t end;
};

struct program {
  struct recipe recipe;
  uint32_t length;
  uint32_t act_count;
  struct act acts[2];
  struct instruction instructions[PROGRAM_MAX];
  uint8_t parities[PROGRAM_MAX + 1]; /* of the instructions before each */
  uint8_t geometry_parity;
};

/* Little-endian public numbers that programs load. */
struct numbers {
  uint8_t operand[5 * PUDICA_FIELD_MAX];
  uint8_t constants[3 * PUDICA_FIELD_MAX];
  uint8_t zero[2 * PUDICA_FIELD_MAX];
};

/* The only place where a secret is ever in the clear, and only in the portable engine. */
struct arena {
  uint64_t variables[WIDEST_VARIABLES * LIMBS_MAX];
  uint64_t operand[LIMBS_MAX];
  uint64_t product[(2 * LIMBS_MAX) + 16];
  uint8_t stack[1024];
};

struct pudica_core {
  /* A step writes to these alone. They are contiguous, so they spread evenly over the L1 sets. */
  struct arena arena;
  uint64_t slot_counters[SLOTS];
  const struct public_modulus *modulus; /* the present M, or NULL if that is secret */
  uint8_t output[PUDICA_OUTPUT_MAX] LINE_ALIGNED;
  uint8_t checkpoint[SLOTS * VECTOR_SLOT_SIZE] LINE_ALIGNED;

  /* A step reads these. */
  struct step step LINE_ALIGNED;
  struct geometry geometry LINE_ALIGNED;
  struct sealing sealings[SEALINGS] LINE_ALIGNED;
  struct pudica_master_info master;
  struct numbers numbers LINE_ALIGNED;
  uint8_t key[PUDICA_KEY_MAX] LINE_ALIGNED;
  uint8_t input[PUDICA_INPUT_MAX] LINE_ALIGNED;
  struct program program LINE_ALIGNED;

  /* These serve between steps. */
  struct pudica_settings settings LINE_ALIGNED;
  const struct interpreter *interpreter;
  void *host;
  uint32_t key_size; /* the jobs of a group have equal sizes, and lie one after another */
  uint32_t input_size;
  uint32_t unit_cycles[OPCODES];
  uint32_t step_overhead;
  uint32_t budget; /* cycles for the next step */
  struct known_plans known;
  struct pudica_counters counters LINE_ALIGNED;
};

#define CORE_OFFSET(member) ((uint32_t)offsetof(struct pudica_core, member))

#endif
