/* SPDX-License-Identifier: MIT */
/* How an interpreter holds numbers of a given size. */
#ifndef PUDICA_ENGINE_MACHINE_GEOMETRY_H
#define PUDICA_ENGINE_MACHINE_GEOMETRY_H

#include "core.h"

enum layout {
  LAYOUT_WORDS,   /* one number, in 64-bit limbs */
  LAYOUT_VECTORS, /* as many numbers as fit side by side, in 52-bit limbs */
  LAYOUTS,
};

#define LANE_BITS (VECTORS * LIMB_BITS)

/* In LAYOUT_VECTORS, for an F of `size`: the lanes that a number uses, and the count of columns. */
#define USED_LANES(size) ((8 * (size) / LANE_BITS) + 1)
#define VECTOR_COLUMNS(size) \
  (VECTOR_LANES >> ((USED_LANES(size) > 1) + (USED_LANES(size) > 2) + (USED_LANES(size) > 4)))

/* Sets all but the table and the variables. */
void pudica_geometry_choose(struct geometry *geometry, enum layout layout, uint32_t field_size);

#endif
