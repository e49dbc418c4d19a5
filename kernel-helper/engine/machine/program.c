// SPDX-License-Identifier: MIT
#include "program.h"

#include "bytes.h"
#include "interpreter.h"
#include "plan.h"

void pudica_emit(struct pudica_core *core, uint32_t opcode, uint32_t slot, uint32_t argument,
                 uint32_t count) {
  struct program *program = &core->program;

  /* The longest program is fixed and fits. Were it cut, pudica_run would refuse it. */
  if (program->length == PROGRAM_MAX) return;
  program->instructions[program->length++] =
      (struct instruction){(uint8_t)opcode, (uint8_t)slot, (uint16_t)count, argument};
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
  load_montgomery_one(core);
  store(core, SLOT_POWERS);
  load(core, base);
  store(core, SLOT_POWERS + 1);
  for (uint32_t power = 2; power < DIGIT_VALUES; power++) {
    multiply(core, base);
    store(core, SLOT_POWERS + power);
  }
  load_montgomery_one(core);
  pudica_emit(core, OP_SECRET_POWER, exponent, 0, 8 * core->geometry.field_size / DIGIT_BITS);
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

_Static_assert(sizeof(struct recipe) == sizeof(void *) + 8 * sizeof(uint32_t), "it has no padding");

void pudica_program_build(struct pudica_core *core, const struct recipe *recipe,
                          void (*emit)(struct pudica_core *core)) {
  struct program *program = &core->program;

  if (!compare_numbers(&program->recipe, recipe, sizeof(*recipe))) return;
  program->recipe = *recipe;
  program->length = 0;
  program->act_count = 0;
  begin_act(core);
  pudica_geometry_choose(&core->geometry, core->interpreter->layout, recipe->field_size);
  core->geometry.variables = recipe->variables;
  core->geometry.table = recipe->table;
  pudica_plan_estimate_costs(core);
  emit(core);
  program->acts[program->act_count - 1].end = program->length;
}
