// SPDX-License-Identifier: MIT
#include "interpreter.h"

extern const uint8_t pudica_registers_code[], pudica_registers_code_end[];
extern const uint8_t pudica_registers_constants[], pudica_registers_constants_end[];
uint32_t pudica_registers_step(struct pudica_core *core);

static struct costs costs(const struct pudica_core *core) {
  const struct geometry *geometry = &core->geometry;
  const uint32_t rows = VECTORS * geometry->used_lanes;

  return (struct costs){
      .multiply = (22 * rows) + 20,
      .square = (19 * rows) + 20,
      .add = 60,
      .slot = 70,
      .scan = 170,
      .cipher = 700,
      .mac = 500 + (48 * geometry->field_size),
      .overhead = 1500,
  };
}

static void list_own_lines(struct pudica_core *core) {
  add_read(&core->step, pudica_registers_code, pudica_registers_code_end);
  add_read(&core->step, pudica_registers_constants, pudica_registers_constants_end);
  core->step.writes = whole_lines(core->arena.stack, core->checkpoint + sizeof(core->checkpoint));
}

/* The assembly is marked as no target of indirect calls. */
static uint32_t step(struct pudica_core *core) { return pudica_registers_step(core); }

const struct interpreter pudica_avx512 = {
    .engine = PUDICA_ENGINE_REGISTERS,
    .features = PUDICA_CPU_AES | PUDICA_CPU_REGISTERS,
    .layout = LAYOUT_VECTORS,
    .costs = costs,
    .list_own_lines = list_own_lines,
    .step = step,
};
