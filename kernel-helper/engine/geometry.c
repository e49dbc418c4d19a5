// SPDX-License-Identifier: MIT
#include "geometry.h"

#include "curves.h"

#define LANE_BITS (VECTORS * LIMB_BITS)

/*
 * Limb j of a number lies in vector j % 5, in lane j / 5 of its column. So a column of 1, 2, 4 or 8
 * lanes holds 260, 520, 1040 or 2080 bits: eight P-256 numbers fit side by side, four of P-384,
 * both halves of RSA-2048, or one half of a larger key.
 */
static void choose_lanes(struct geometry *geometry) {
  const uint32_t bits = 8 * geometry->field_size;

  geometry->used_lanes = (bits / LANE_BITS) + 1;
  geometry->lanes = 1;
  while (geometry->lanes < geometry->used_lanes) geometry->lanes *= 2;
  geometry->width = VECTOR_LANES / geometry->lanes;
  geometry->spare_bits = (geometry->used_lanes * LANE_BITS) - bits;
  geometry->block_size = DIGIT_VALUES * VECTOR_SLOT_SIZE;
  for (uint32_t lane = 0; lane < VECTOR_LANES; lane++) {
    const uint64_t within = lane % geometry->lanes;

    geometry->first_lane[lane] = lane - within;
    geometry->last_lane[lane] = lane - within + geometry->lanes - 1;
    geometry->lane_bit[lane] = within * VECTORS * LIMB_BITS;
    geometry->column[lane] = lane / geometry->lanes;
  }
}

void pudica_geometry_choose(struct geometry *geometry, uint32_t engine, uint32_t shape) {
  geometry->field_size = pudica_record_layout_of(shape).field_size;
  geometry->variables = is_ec_shape(shape) ? SLOT_POWERS : RSA_VARIABLES;
  geometry->table = is_ec_shape(shape) ? pudica_curve_table(shape, engine) : NULL;
  if (engine == PUDICA_ENGINE_REGISTERS) {
    choose_lanes(geometry);
  } else {
    geometry->width = 1;
    geometry->spare_bits = 0;
    geometry->block_size = DIGIT_VALUES * geometry->field_size;
  }
}
