// SPDX-License-Identifier: MIT
#include "geometry.h"

/*
 * Limb j of a number lies in vector j % 5, in lane j / 5 of its column. So a column of 1, 2, 4 or 8
 * lanes holds 260, 520, 1040 or 2080 bits, and there is room for 8, 4, 2 or 1 of them.
 */
static void choose_lanes(struct geometry *geometry) {
  const uint32_t bits = 8 * geometry->field_size;

  geometry->used_lanes = USED_LANES(geometry->field_size);
  geometry->width = VECTOR_COLUMNS(geometry->field_size);
  geometry->lanes = VECTOR_LANES / geometry->width;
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

void pudica_geometry_choose(struct geometry *geometry, enum layout layout, uint32_t field_size) {
  geometry->field_size = field_size;
  if (layout == LAYOUT_VECTORS) {
    choose_lanes(geometry);
  } else {
    geometry->width = 1;
    geometry->spare_bits = 0;
    geometry->block_size = DIGIT_VALUES * geometry->field_size;
  }
}
