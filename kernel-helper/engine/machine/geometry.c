// SPDX-License-Identifier: MIT
#include "geometry.h"

#include "bytes.h"
#include "montgomery.h"

#define LIMB_MASK ((1ULL << LIMB_BITS) - 1)

static uint64_t mask_of_limb(uint64_t lowest_bit, uint32_t field_bits) {
  if (lowest_bit >= field_bits) return 0;
  return field_bits - lowest_bit < LIMB_BITS ? (1ULL << (field_bits - lowest_bit)) - 1 : LIMB_MASK;
}

static void describe_lane(struct geometry *geometry, uint32_t lane) {
  const uint32_t bits = 8 * geometry->field_size;
  const uint64_t within = lane % geometry->lanes;
  const uint64_t column = lane / geometry->lanes;
  const uint64_t job = column / geometry->shares;

  for (uint32_t n = 0; n < geometry->lanes; n++) geometry->nth_lane[n][lane] = lane - within + n;
  for (uint64_t vector = 0; vector < VECTORS; vector++)
    geometry->limb_masks[vector][lane] =
        mask_of_limb((within * LANE_BITS) + (vector * LIMB_BITS), bits);
  geometry->last_lane[lane] = lane - within + geometry->lanes - 1;
  geometry->lane_bit[lane] = within * LANE_BITS;
  geometry->job_bit[lane] = (job < geometry->jobs ? job : geometry->jobs - 1) * bits;
  geometry->column[lane] = column;
  geometry->share[lane] = column % geometry->shares;
  geometry->share_bit[lane] = geometry->share[lane] * geometry->digit_bits;
  geometry->first_entry[lane] = within << geometry->digit_bits;
}

/*
 * Limb j of a number lies in vector j % 5, in lane j / 5 of its column. So a column of 1, 2, 4 or 8
 * lanes holds 260, 520, 1040 or 2080 bits, and there is room for 8, 4, 2 or 1 of them.
 */
void pudica_geometry_choose(struct geometry *geometry, enum layout layout,
                            const struct recipe *recipe) {
  const uint32_t size = recipe->field_size;
  const uint32_t entries = 1U << recipe->digit_bits;

  clear_bytes(geometry, sizeof(*geometry));
  geometry->table = recipe->table;
  geometry->moduli = recipe->moduli;
  geometry->field_size = size;
  geometry->variables = recipe->variables;
  geometry->digit_bits = recipe->digit_bits;
  geometry->jobs = recipe->jobs;
  geometry->shares = geometry->width = width_of(layout, size);
  while (geometry->shares * geometry->jobs > geometry->width) geometry->shares /= 2;
  if (layout == LAYOUT_WORDS) {
    geometry->block_size = WORDS_BLOCK_SIZE(size, entries);
    return;
  }
  geometry->block_size = VECTORS_BLOCK_SIZE(size, entries);
  geometry->used_lanes = USED_LANES(size);
  geometry->lanes = VECTOR_LANES / geometry->width;
  geometry->spare_bits = (geometry->used_lanes * LANE_BITS) - (8 * size);
  for (uint32_t lane = 0; lane < VECTOR_LANES; lane++) describe_lane(geometry, lane);
}

static uint64_t limb_of(const uint64_t *number, uint32_t words, uint32_t limb) {
  return bits_at(number, words, limb * LIMB_BITS) & LIMB_MASK;
}

/* OP_SELECT permutes one limb of a whole chunk at once, so those lie together. */
void pudica_geometry_write_entry(const struct geometry *vectors, uint64_t *block, uint32_t entry,
                                 const uint64_t *value) {
  for (uint32_t limb = 0; limb < vectors->used_lanes * VECTORS; limb++) {
    const uint64_t place = vectors->first_entry[limb / VECTORS] + entry;
    uint64_t *chunk = block + ((place - (place % CHUNK_ENTRIES)) * VECTORS);

    chunk[((size_t)(limb % VECTORS) * CHUNK_ENTRIES) + (place % CHUNK_ENTRIES)] =
        limb_of(value, vectors->field_size / 8, limb);
  }
}

static uint32_t form_of(const struct geometry *vectors, const struct public_modulus *modulus) {
  uint32_t used = 0;

  for (uint32_t vector = 0; vector < VECTORS; vector++)
    if (!is_zero((const uint8_t *)modulus->fold[vector], sizeof(*modulus->fold)))
      used |= 1U << vector;
  if (vectors->lanes == 1 && used == FOLD_VECTORS_P256) return FORM_P256;
  if (vectors->lanes == 4 && used == FOLD_VECTORS_P521) return FORM_P521;
  return FORM_PUBLIC + vectors->lanes;
}

/* value = value / 2^52 mod M. It has a word to spare. */
static void drop_limb(uint64_t *value, const struct modulus *m) {
  value[m->limbs] = add_row(value, m->value, m->limbs, value[0] * m->negated_inverse & LIMB_MASK);
  for (uint32_t i = 0; i < m->limbs; i++)
    value[i] = bits_at(value, m->limbs + 1, (64 * i) + LIMB_BITS);
}

void pudica_geometry_write_modulus(const struct geometry *vectors, struct public_modulus *modulus,
                                   uint32_t columns, const uint64_t *value) {
  const uint32_t words = vectors->field_size / 8;
  struct modulus odd = {.limbs = words};
  uint64_t fold[COUNT_OF(modulus->words) + 1];

  montgomery_set_modulus(&odd, value);
  clear_bytes(fold, sizeof(fold));
  fold[0] = 1;
  drop_limb(fold, &odd);
  if (vectors->lanes > 1) drop_limb(fold, &odd);
  copy_bytes(modulus->words, value, vectors->field_size);
  modulus->negated_word_inverse = odd.negated_inverse;
  for (uint32_t lane = 0; lane < VECTOR_LANES; lane++) {
    if (!(columns >> vectors->column[lane] & 1)) continue;
    modulus->negated_inverse[lane] = odd.negated_inverse & LIMB_MASK;
    for (uint32_t vector = 0; vector < VECTORS; vector++) {
      const uint32_t limb = (lane % vectors->lanes * VECTORS) + vector;

      modulus->limbs[vector][lane] = limb_of(value, words, limb);
      modulus->fold[vector][lane] = limb_of(fold, words, limb);
    }
  }
  modulus->form = form_of(vectors, modulus);
  modulus->parity ^= parity_of(modulus, modulus + 1);
}
