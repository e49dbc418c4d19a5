// SPDX-License-Identifier: MIT
#include "program.h"

#include "bytes.h"
#include "interpreter.h"
#include "plan.h"

static uint8_t parity_of_geometry(const struct pudica_core *core) {
  return parity_of(&core->geometry, &core->geometry + 1);
}

static bool moduli_are_whole(const struct public_modulus *moduli) {
  return !moduli || !parity_of(moduli, moduli + PUBLIC_MODULI);
}

bool pudica_program_check(struct pudica_core *core, uint32_t first, uint32_t last) {
  struct program *program = &core->program;
  const uint32_t end = last < program->length ? last + 1 : program->length;

  if (parity_of(program->instructions + first, program->instructions + end) ==
          (program->parities[first] ^ program->parities[end]) &&
      parity_of_geometry(core) == program->geometry_parity &&
      moduli_are_whole(core->geometry.moduli))
    return true;
  clear_bytes(&program->recipe, sizeof(program->recipe));
  return false;
}

void pudica_emit(struct pudica_core *core, uint32_t opcode, uint32_t slot, uint32_t argument,
                 uint32_t count) {
  struct program *program = &core->program;
  struct instruction *next = &program->instructions[program->length];

  /* The longest program is fixed and fits. Were it cut, pudica_run would refuse it. */
  if (program->length == PROGRAM_MAX) return;
  *next = (struct instruction){(uint8_t)opcode, (uint8_t)slot, (uint16_t)count, argument};
  program->parities[program->length + 1] =
      program->parities[program->length] ^ parity_of(next, next + 1);
  program->length++;
}

/* The mask of a job's columns. The last job's includes those that are left over. */
static uint32_t columns_of(const struct pudica_core *core, uint32_t job) {
  const uint32_t shares = core->geometry.shares;
  const uint32_t own = job + 1 < core->geometry.jobs ? (1U << shares) - 1 : EVERY_COLUMN;

  return (own << (job * shares)) & EVERY_COLUMN;
}

void pudica_emit_test(struct pudica_core *core, uint32_t opcode, uint32_t status) {
  for (uint32_t job = 0; job < core->geometry.jobs; job++)
    pudica_emit(core, opcode, columns_of(core, job), status | job << STEP_JOB_SHIFT, 1);
}

void pudica_emit_open_keys(struct pudica_core *core, uint32_t status) {
  for (uint32_t job = 0; job < core->geometry.jobs; job++)
    open_record(core, SEALING_KEY + job, status | job << STEP_JOB_SHIFT);
}

void pudica_emit_fetch_keys(struct pudica_core *core) {
  for (uint32_t job = 0; job < core->geometry.jobs; job++) {
    if (job) store(core, SLOT_HELD_1);
    fetch(core, SEALING_KEY + job, span(0, core->geometry.field_size));
    if (job) merge(core, SLOT_HELD_1, (1U << (job * core->geometry.shares)) - 1);
  }
}

void pudica_emit_release_each(struct pudica_core *core, uint32_t slot, uint32_t offset,
                              uint32_t index) {
  const struct geometry *geometry = &core->geometry;

  load(core, slot);
  store(core, SLOT_HELD_1);
  for (uint32_t job = 0; job < geometry->jobs; job++) {
    if (job) {
      load(core, SLOT_HELD_1);
      spread_column(core, job * geometry->shares);
    }
    release(core, span(offset + place_of(core, index, job), geometry->field_size));
  }
}

/* With R = 2^(8F + s): 2^(24F) * 2^(3s) / R = R^2, and 2^(24F) * 2^(2s) / R = 2^(8F) * R. */
void pudica_emit_montgomery_constants(struct pudica_core *core) {
  store(core, SLOT_SCRATCH);
  power_of_two(core, 3 * core->geometry.spare_bits);
  multiply(core, SLOT_SCRATCH);
  store(core, SLOT_R_SQUARED);
  power_of_two(core, 2 * core->geometry.spare_bits);
  multiply(core, SLOT_SCRATCH);
  store(core, SLOT_RADIX);
}

void pudica_emit_reduce_wide(struct pudica_core *core, struct instruction low,
                             struct instruction high) {
  pudica_emit(core, high.opcode, high.slot, high.argument, 1);
  multiply(core, SLOT_R_SQUARED);
  multiply(core, SLOT_RADIX);
  store(core, SLOT_SCRATCH);
  pudica_emit(core, low.opcode, low.slot, low.argument, 1);
  multiply(core, SLOT_R_SQUARED);
  add(core, SLOT_SCRATCH);
}

void pudica_emit_leave_montgomery(struct pudica_core *core) {
  store(core, SLOT_SCRATCH);
  power_of_two(core, 0);
  multiply(core, SLOT_SCRATCH);
  reduce(core);
}

void pudica_emit_secret_power(struct pudica_core *core, uint32_t base, uint32_t exponent) {
  const uint32_t bits = core->geometry.digit_bits;

  load_montgomery_one(core);
  store(core, SLOT_POWERS);
  load(core, base);
  store(core, SLOT_POWERS + 1);
  for (uint32_t power = 2; power < 1U << bits; power++) {
    multiply(core, base);
    store(core, SLOT_POWERS + power);
  }
  load_montgomery_one(core);
  pudica_emit(core, OP_SECRET_POWER, exponent, 0, DIGITS(core->geometry.field_size, bits));
}

void pudica_emit_carry_over(struct pudica_core *core, enum pudica_status if_not_authentic) {
  const uint32_t total = core->program.recipe.carried_size;
  const uint32_t most = core->geometry.field_size;

  open_record(core, SEALING_CARRIED, if_not_authentic);
  for (uint32_t done = 0; done < total; done += most) {
    const uint32_t piece = span(done, total - done < most ? total - done : most);

    fetch(core, SEALING_CARRIED, piece);
    put(core, SEALING_OUTPUT, piece);
  }
  write_tag(core, SEALING_OUTPUT);
}

_Static_assert(sizeof(struct recipe) == 2 * sizeof(void *) + 10 * sizeof(uint32_t),
               "it has no padding");

void pudica_program_build(struct pudica_core *core, const struct recipe *recipe,
                          void (*emit)(struct pudica_core *core)) {
  struct program *program = &core->program;

  if (!compare_numbers(&program->recipe, recipe, sizeof(*recipe)) &&
      parity_of_geometry(core) == program->geometry_parity)
    return;
  program->recipe = *recipe;
  program->length = 0;
  program->act_count = 0;
  begin_act(core);
  pudica_geometry_choose(&core->geometry, core->interpreter->layout, recipe);
  program->geometry_parity = parity_of_geometry(core);
  pudica_plan_estimate_costs(core);
  emit(core);
  program->acts[program->act_count - 1].end = program->length;
}
