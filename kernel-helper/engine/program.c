// SPDX-License-Identifier: MIT
#include "program.h"

#include "bytes.h"
#include "geometry.h"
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

/* Moves a private part from under the reading root to under the writing root. */
static void emit_carry_over(struct pudica_core *core, enum pudica_status if_not_authentic) {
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

static void emit_operation(struct pudica_core *core, const struct recipe *recipe) {
  uint32_t result;

  if (recipe->flags & RECIPE_NEXT_MASTER) {
    open_record(core, SEALING_KEY, PUDICA_BAD_KEY);
    take_next_master(core, SEALING_KEY);
  }
  switch (recipe->operation) {
    case PUDICA_RSA:
      result = pudica_emit_rsa(core);
      for (uint32_t half = 0; half < 2; half++) {
        load(core, result + half);
        release(core, field(core, CORE_OFFSET(output), half));
      }
      break;
    case PUDICA_ECDSA:
      pudica_emit_ecdsa(core);
      break;
    case PUDICA_GENERATE:
      pudica_emit_generate(core);
      break;
    case PUDICA_UNWRAP:
      take_transport_key(core, pudica_emit_rsa(core));
      emit_carry_over(core, PUDICA_BAD_ENVELOPE);
      break;
    case PUDICA_MAC:
      write_tag(core, SEALING_OUTPUT);
      break;
    case PUDICA_CHECK_MAC:
      open_record(core, SEALING_OUTPUT, PUDICA_BAD_KEY);
      break;
    case PUDICA_RESEAL:
      emit_carry_over(core, PUDICA_BAD_KEY);
      break;
    default: /* PUDICA_SWITCH: the step's frame installs the key. */
      break;
  }
}

void pudica_program_build(struct pudica_core *core, const struct recipe *recipe) {
  struct program *program = &core->program;

  if (!compare_numbers(&program->recipe, recipe, sizeof(*recipe))) return;
  program->recipe = *recipe;
  program->length = 0;
  pudica_geometry_choose(&core->geometry, core->settings.engine, recipe->shape);
  pudica_plan_estimate_costs(core);
  emit_operation(core, recipe);
}
