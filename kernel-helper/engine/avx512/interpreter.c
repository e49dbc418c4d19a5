// SPDX-License-Identifier: MIT
#include "interpreter.h"

extern const uint8_t pudica_avx512_code[], pudica_avx512_code_end[];
extern const uint8_t pudica_avx512_constants[], pudica_avx512_constants_end[];
uint32_t pudica_avx512_step(struct pudica_core *core);

static struct costs costs(const struct pudica_core *core) {
  const struct geometry *geometry = &core->geometry;
  const uint32_t rows = VECTORS * geometry->used_lanes;
  const bool one_lane = geometry->lanes == 1;
  const bool is_short = geometry->field_size <= SHORT_FIELD_MAX;

  return (struct costs){
      .multiply = one_lane ? 70 : (12 * rows) + 60,
      .square = one_lane ? 60 : (10 * rows) + 60,
      .add = one_lane ? 10 : 50,
      .slot = is_short ? 30 : 100, /* most of a curve's are held */
      .scan = 20 + (4U << geometry->digit_bits),
      .select = geometry->block_size / 64,
      .cipher = 450,
      .mac = 300 + ((is_short ? 14 : 48) * geometry->field_size),
      .overhead = 2000,
  };
}

static void list_own_lines(struct pudica_core *core) {
  add_read(&core->step, pudica_avx512_code, pudica_avx512_code_end);
  add_read(&core->step, pudica_avx512_constants, pudica_avx512_constants_end);
  core->step.writes = whole_lines(
      core->arena.stack, core->checkpoint + (slots_in_use(&core->geometry) * VECTOR_SLOT_SIZE));
}

/* The assembly is marked as no target of indirect calls. */
static uint32_t step(struct pudica_core *core) { return pudica_avx512_step(core); }

const struct interpreter pudica_avx512 = {
    .engine = PUDICA_ENGINE_AVX512,
    .layout = LAYOUT_VECTORS,
    .costs = costs,
    .list_own_lines = list_own_lines,
    .step = step,
};
