/* SPDX-License-Identifier: MIT */
/* Writing programs for the machine of instructions.h. Nothing here sees a secret. */
#ifndef PUDICA_ENGINE_MACHINE_PROGRAM_H
#define PUDICA_ENGINE_MACHINE_PROGRAM_H

#include "core.h"

/* The variables that all programs share. Each numbers its own from SLOT_FIRST_FREE. */
enum {
  SLOT_R_SQUARED = SLOT_MODULUS + 1, /* R^2 mod M: multiplying by it enters Montgomery form */
  SLOT_RADIX,                        /* 2^(8F) in Montgomery form */
  SLOT_SCRATCH,                      /* any routine below may overwrite it */
  SLOT_FIRST_FREE,
};

#define EVERY_COLUMN 0xffU

/* Makes core->program and core->geometry follow the recipe, unless they already do. */
void pudica_program_build(struct pudica_core *core, const struct recipe *recipe,
                          void (*emit)(struct pudica_core *core));

/*
 * Whether these instructions, the geometry and the public moduli are still as they were written.
 * They lie in memory for long, and one flipped bit could make a program release a secret. The next
 * job writes the first two anew; damaged moduli fail their curve until a restart.
 */
bool pudica_program_check(struct pudica_core *core, uint32_t first, uint32_t last);

void pudica_emit(struct pudica_core *core, uint32_t opcode, uint32_t slot, uint32_t argument,
                 uint32_t count);

/* These two end the step with `status` and the first job that fails. */
void pudica_emit_test(struct pudica_core *core, uint32_t opcode, uint32_t status);
void pudica_emit_open_keys(struct pudica_core *core, uint32_t status);

/* A = the first private field of each job's key. This and the next lose SLOT_HELD_1. */
void pudica_emit_fetch_keys(struct pudica_core *core);

/* Releases each job's value of `slot` to field `index` of an array at `offset` in the core. */
void pudica_emit_release_each(struct pudica_core *core, uint32_t slot, uint32_t offset,
                              uint32_t index);

/* Given the modulus in M and 2^(24F) mod M in A, sets SLOT_R_SQUARED and SLOT_RADIX. */
void pudica_emit_montgomery_constants(struct pudica_core *core);

/* A = the Montgomery form of a number of two fields, each of which one instruction loads. */
void pudica_emit_reduce_wide(struct pudica_core *core, struct instruction low,
                             struct instruction high);

/* A = the number whose Montgomery form it was, below M. */
void pudica_emit_leave_montgomery(struct pudica_core *core);

/* A = the Montgomery form in slot `base`, to the power in slot `exponent`. */
void pudica_emit_secret_power(struct pudica_core *core, uint32_t base, uint32_t exponent);

/* Moves the carried record's private part from under the reading root to under the writing root. */
void pudica_emit_carry_over(struct pudica_core *core, enum pudica_status if_not_authentic);

/* The argument of an instruction that moves bytes. */
static inline uint32_t span(uint32_t offset, uint32_t size) { return offset | size << 16; }

/* In an array of fields, each has F bytes for every job. */
static inline uint32_t place_of(const struct pudica_core *core, uint32_t index, uint32_t job) {
  return ((index * core->geometry.jobs) + job) * core->geometry.field_size;
}

/* The span of field `index` of an array that starts at `offset`. */
static inline uint32_t field(const struct pudica_core *core, uint32_t offset, uint32_t index) {
  return span(offset + place_of(core, index, 0), place_of(core, 1, 0));
}

static inline struct instruction loader(uint32_t opcode, uint32_t slot, uint32_t argument) {
  return (struct instruction){(uint8_t)opcode, (uint8_t)slot, 1, argument};
}

#define WITH_SLOT(name, opcode)                                      \
  static inline void name(struct pudica_core *core, uint32_t slot) { \
    pudica_emit(core, opcode, slot, 0, 1);                           \
  }
#define WITH_ARGUMENT(name, opcode)                                      \
  static inline void name(struct pudica_core *core, uint32_t argument) { \
    pudica_emit(core, opcode, 0, argument, 1);                           \
  }
#define WITH_BOTH(name, opcode)                                                         \
  static inline void name(struct pudica_core *core, uint32_t slot, uint32_t argument) { \
    pudica_emit(core, opcode, slot, argument, 1);                                       \
  }
#define WITH_NEITHER(name, opcode) \
  static inline void name(struct pudica_core *core) { pudica_emit(core, opcode, 0, 0, 1); }

WITH_SLOT(load, OP_LOAD)
WITH_SLOT(store, OP_STORE)
WITH_SLOT(multiply, OP_MULTIPLY)
WITH_NEITHER(square, OP_SQUARE)
WITH_SLOT(subtract, OP_SUBTRACT)
WITH_SLOT(add, OP_ADD)
WITH_NEITHER(reduce, OP_REDUCE)
WITH_NEITHER(set_modulus, OP_MODULUS)
WITH_ARGUMENT(set_public_modulus, OP_PUBLIC_MODULUS)
WITH_ARGUMENT(power_of_two, OP_POWER_OF_TWO)
WITH_SLOT(invert, OP_INVERT)
WITH_SLOT(recombine, OP_RECOMBINE)
WITH_BOTH(select_entry, OP_SELECT)
WITH_ARGUMENT(shuffle, OP_SHUFFLE)
WITH_BOTH(merge, OP_MERGE)
WITH_ARGUMENT(ladder, OP_LADDER)
WITH_ARGUMENT(load_public, OP_PUBLIC)
WITH_ARGUMENT(release, OP_RELEASE)
WITH_BOTH(fetch, OP_FETCH)
WITH_BOTH(put, OP_PUT)
WITH_BOTH(open_record, OP_OPEN)
WITH_SLOT(write_tag, OP_TAG)

/* No step spans the start of an act. */
static inline void begin_act(struct pudica_core *core) {
  struct program *program = &core->program;

  program->acts[0].end = program->length;
  program->acts[program->act_count++].last_cut = PROGRAM_MAX;
}

/* The rest of the act runs within one step. */
static inline void cut_no_more(struct pudica_core *core) {
  struct act *act = &core->program.acts[core->program.act_count - 1];

  if (act->last_cut == PROGRAM_MAX) act->last_cut = core->program.length;
}

static inline void take_transport_key(struct pudica_core *core, uint32_t slot) {
  cut_no_more(core);
  pudica_emit(core, OP_TRANSPORT, slot, 0, 1);
}

static inline void take_next_master(struct pudica_core *core, uint32_t sealing) {
  cut_no_more(core);
  pudica_emit(core, OP_NEXT_MASTER, sealing, 0, 1);
}

static inline bool is_wide(const struct pudica_core *core) { return core->geometry.width > 1; }

/* Every column takes the value of one. */
static inline void spread_column(struct pudica_core *core, uint32_t column) {
  if (is_wide(core)) shuffle(core, 0xff00 | column);
}

static inline void require_zero(struct pudica_core *core, uint32_t status) {
  pudica_emit_test(core, OP_REQUIRE_ZERO, status);
}

static inline void require_nonzero(struct pudica_core *core, uint32_t status) {
  pudica_emit_test(core, OP_REQUIRE_NONZERO, status);
}

/* The status is `status` unless A is zero modulo M; and the converse. */
static inline void require_multiple(struct pudica_core *core, uint32_t status) {
  reduce(core);
  require_zero(core, status);
}

static inline void require_no_multiple(struct pudica_core *core, uint32_t status) {
  reduce(core);
  require_nonzero(core, status);
}

static inline void load_zero(struct pudica_core *core) {
  load_public(core, field(core, CORE_OFFSET(numbers.zero), 0));
}

static inline void load_montgomery_one(struct pudica_core *core) {
  power_of_two(core, 0);
  multiply(core, SLOT_R_SQUARED);
}

#endif
