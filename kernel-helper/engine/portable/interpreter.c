// SPDX-License-Identifier: MIT
#include "interpreter.h"

extern const uint8_t pudica_portable_code[], pudica_portable_code_end[];
uint32_t pudica_portable_step(struct pudica_core *core);

static struct costs costs(const struct pudica_core *core) {
  const struct geometry *geometry = &core->geometry;
  const bool adx = core->settings.features & PUDICA_CPU_ADX;
  const uint32_t limbs = geometry->field_size / 8;
  const uint32_t multiply = ((adx ? 3 : 8) * limbs * limbs) + (12 * limbs);
  const uint32_t scan = (limbs << geometry->digit_bits) * 3 / 4;

  return (struct costs){
      .multiply = multiply,
      .square = adx ? multiply - (limbs * limbs * 2 / 3) : multiply,
      .add = 5 * limbs,
      .slot = 8 + limbs,
      .scan = scan,
      .select = scan,
      .cipher = 400 + (20 * limbs),
      .mac = 400 + (60 * geometry->field_size),
      .overhead = 1500 + (320 * limbs),
  };
}

static void list_own_lines(struct pudica_core *core) {
  add_read(&core->step, pudica_portable_code, pudica_portable_code_end);
  core->step.writes = whole_lines(
      &core->arena, core->checkpoint + (slots_in_use(&core->geometry) * PUDICA_FIELD_MAX));
}

/* The assembly is marked as no target of indirect calls. */
static uint32_t step(struct pudica_core *core) { return pudica_portable_step(core); }

const struct interpreter pudica_portable = {
    .engine = PUDICA_ENGINE_PORTABLE,
    .layout = LAYOUT_WORDS,
    .inverts = true,
    .costs = costs,
    .list_own_lines = list_own_lines,
    .step = step,
};
