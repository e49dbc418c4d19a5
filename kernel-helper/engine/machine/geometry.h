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

/* In a number of `size` bytes. */
#define DIGITS(size, bits) (((8 * (size)) + (bits)-1) / (bits))

/* The bytes in a block of `entries` numbers. */
#define WORDS_BLOCK_SIZE(size, entries) ((entries) * (size))
#define VECTORS_BLOCK_SIZE(size, entries) ((entries)*USED_LANES(size) * VECTORS * 8)

static inline uint32_t width_of(enum layout layout, uint32_t field_size) {
  return layout == LAYOUT_VECTORS ? VECTOR_COLUMNS(field_size) : 1;
}

void pudica_geometry_choose(struct geometry *geometry, enum layout layout,
                            const struct recipe *recipe);

/* The rest lay out public numbers of F bytes, given a geometry of LAYOUT_VECTORS. */

void pudica_geometry_write_entry(const struct geometry *vectors, uint64_t *block, uint32_t entry,
                                 const uint64_t *value);

/* Makes `value` the modulus of the columns in a mask. Other calls must give the others theirs. */
void pudica_geometry_write_modulus(const struct geometry *vectors, struct public_modulus *modulus,
                                   uint32_t columns, const uint64_t *value);

#endif
