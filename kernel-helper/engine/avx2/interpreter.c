// SPDX-License-Identifier: MIT
#include "interpreter.h"

extern const uint8_t pudica_avx2_code[], pudica_avx2_code_end[];
extern const uint8_t pudica_avx2_constants[], pudica_avx2_constants_end[];
uint32_t pudica_avx2_step(struct pudica_core *core);

/* The longest F at which both a product and its modulus stay in registers. */
#define RESIDENT_FIELD_MAX 128

static struct costs costs(const struct pudica_core *core) {
  const struct geometry *geometry = &core->geometry;
  const uint32_t size = geometry->field_size;
  const uint32_t limbs = size / 8;
  const uint32_t blocks = (size + 63) / 64;
  const uint32_t keystream = core->settings.features & PUDICA_CPU_VAES ? 70 : 110;
  const uint32_t streaming = size > RESIDENT_FIELD_MAX ? 2 * blocks * blocks * keystream : 0;
  const uint32_t multiply = ((size > SHORT_FIELD_MAX ? 5 : 4) * limbs * limbs) + streaming;
  const uint32_t scan = (limbs << geometry->digit_bits) / 3;

  return (struct costs){
      .multiply = multiply,
      .square = size > SHORT_FIELD_MAX ? multiply * 4 / 5 : multiply,
      .add = 6 * limbs,
      .slot = limbs == 4 ? 10 : blocks * keystream / 2, /* some of a curve's are held */
      .scan = scan,
      .select = scan,
      .cipher = 500 + (25 * limbs),
      .mac = 400 + ((size > SHORT_FIELD_MAX ? 60 : 18) * size),
      .overhead = 2000,
  };
}

static void list_own_lines(struct pudica_core *core) {
  add_read(&core->step, pudica_avx2_code, pudica_avx2_code_end);
  add_read(&core->step, pudica_avx2_constants, pudica_avx2_constants_end);
  core->step.writes = whole_lines(
      core->arena.stack, core->checkpoint + (slots_in_use(&core->geometry) * PUDICA_FIELD_MAX));
}

/* The assembly is marked as no target of indirect calls. */
static uint32_t step(struct pudica_core *core) { return pudica_avx2_step(core); }

const struct interpreter pudica_avx2 = {
    .engine = PUDICA_ENGINE_AVX2,
    .layout = LAYOUT_WORDS,
    .costs = costs,
    .list_own_lines = list_own_lines,
    .step = step,
};
