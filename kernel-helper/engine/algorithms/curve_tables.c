// SPDX-License-Identifier: MIT
/* Computes the curves' tables at start. Everything here is public, so none of it hides its time. */
#include "curve_tables.h"

#include "../machine/bytes.h"
#include "../machine/montgomery.h"

typedef uint64_t element[CURVE_LIMBS_MAX];

/* Jacobian coordinates in Montgomery form. */
struct point {
  element x, y, z;
};

/* The state of building one curve's tables. Static, since a kernel stack is small. */
static struct {
  const struct curve *curve;
  struct modulus field;
  struct geometry vectors;
  element one;          /* in Montgomery form */
  element coefficient;  /* the curve's a, likewise */
  element vector_radix; /* R in LAYOUT_VECTORS, mod p */
  struct point row[DIGIT_VALUES];
  element z_products[DIGIT_VALUES];
  uint64_t product[2 * CURVE_LIMBS_MAX];
} work;

static void field_multiply(element out, const element a, const element b) {
  montgomery_multiply(out, a, b, &work.field);
}

static void field_add(element out, const element a, const element b) {
  montgomery_add(out, a, b, &work.field);
}

static void field_subtract(element out, const element a, const element b) {
  montgomery_subtract(out, a, b, &work.field);
}

static void shift_left(element value, uint32_t bits) {
  while (bits--) field_add(value, value, value);
}

static void field_invert(element out, const element value) {
  uint8_t exponent[SHORT_FIELD_MAX];

  copy_bytes(out, work.one, sizeof(element));
  for (uint32_t bit = two_less(exponent, work.curve->p); bit-- > 0;) {
    field_multiply(out, out, out);
    if (bit_is_set(exponent, bit)) field_multiply(out, out, value);
  }
}

/* a = 2a. */
static void point_double(struct point *a) {
  element slope, s, t;

  field_multiply(t, a->x, a->x);
  field_add(slope, t, t);
  field_add(slope, slope, t);
  field_multiply(t, a->z, a->z);
  field_multiply(t, t, t);
  field_multiply(t, t, work.coefficient);
  field_add(slope, slope, t);
  field_add(t, a->y, a->y);
  field_multiply(a->z, a->z, t);
  field_multiply(s, t, t);
  field_multiply(t, s, t);
  field_multiply(t, t, a->y); /* 8y^4 */
  field_multiply(s, s, a->x); /* 4xy^2 */
  field_multiply(a->x, slope, slope);
  field_subtract(a->x, a->x, s);
  field_subtract(a->x, a->x, s);
  field_subtract(s, s, a->x);
  field_multiply(s, s, slope);
  field_subtract(a->y, s, t);
}

/* The same point, with its coordinates scaled to z * factor. */
static void point_scale(struct point *a, const element factor) {
  element power;

  field_multiply(a->z, a->z, factor);
  field_multiply(power, factor, factor);
  field_multiply(a->x, a->x, power);
  field_multiply(power, power, factor);
  field_multiply(a->y, a->y, power);
}

/* a = a + b, for points that are neither equal nor opposite. */
static void point_add(struct point *a, const struct point *b) {
  struct point other;
  element run, rise;

  copy_bytes(&other, b, sizeof(other));
  point_scale(&other, a->z);
  point_scale(a, b->z);
  field_subtract(run, other.x, a->x);
  field_subtract(rise, other.y, a->y);
  point_scale(a, run);
  point_scale(&other, run);
  field_multiply(run, rise, rise);
  field_subtract(run, run, a->x);
  field_subtract(run, run, other.x);
  field_subtract(other.x, a->x, run);
  field_multiply(rise, rise, other.x);
  field_subtract(a->y, rise, a->y);
  copy_bytes(a->x, run, sizeof(element));
}

/* Brings the whole row to z = 1 with one inversion. */
static void make_row_affine(void) {
  element inverse, own;

  copy_bytes(work.z_products[0], work.row[0].z, sizeof(element));
  for (uint32_t j = 1; j < DIGIT_VALUES; j++)
    field_multiply(work.z_products[j], work.z_products[j - 1], work.row[j].z);
  field_invert(inverse, work.z_products[DIGIT_VALUES - 1]);
  for (uint32_t j = DIGIT_VALUES - 1; j > 0; j--) {
    field_multiply(own, inverse, work.z_products[j - 1]);
    field_multiply(inverse, inverse, work.row[j].z);
    point_scale(&work.row[j], own);
  }
  point_scale(&work.row[0], inverse);
}

static void write_coordinate(size_t digit, size_t coordinate, size_t entry, const element value) {
  const size_t limbs = work.field.limbs;
  const size_t width = work.vectors.width;
  const size_t in_words = (((2 * digit) + coordinate) * DIGIT_VALUES) + entry;
  const size_t in_vectors = (((2 * (digit / width)) + coordinate) * DIGIT_VALUES) + entry;
  uint64_t *column = work.curve->tables->multiples[LAYOUT_VECTORS] +
                     (in_vectors * VECTORS * VECTOR_LANES) + (digit % width * work.vectors.lanes);
  uint64_t converted[CURVE_LIMBS_MAX + 1];

  clear_bytes(converted, sizeof(converted));
  copy_bytes(work.curve->tables->multiples[LAYOUT_WORDS] + (in_words * limbs), value, 8 * limbs);
  field_multiply(converted, value, work.vector_radix);
  for (size_t limb = 0; limb * LIMB_BITS < 8 * (size_t)work.curve->size; limb++) {
    uint64_t word = 0;

    copy_bytes(&word, (const uint8_t *)converted + (limb * LIMB_BITS / 8), 7);
    column[(limb % VECTORS * VECTOR_LANES) + (limb / VECTORS)] =
        (word >> (limb * LIMB_BITS % 8)) & ((1ULL << LIMB_BITS) - 1);
  }
}

static void write_row(uint32_t digit, const struct point *offset, const struct point *unit) {
  for (uint32_t j = 0; j < DIGIT_VALUES; j++) {
    copy_bytes(&work.row[j], j ? &work.row[j - 1] : offset, sizeof(struct point));
    if (j) point_add(&work.row[j], unit);
  }
  make_row_affine();
  for (uint32_t j = 0; j < DIGIT_VALUES; j++) {
    write_coordinate(digit, 0, j, work.row[j].x);
    write_coordinate(digit, 1, j, work.row[j].y);
  }
}

/* O(i) = 2^i * U for all but the last digit, where U = 2^(16F) * G; the last cancels the others. */
static void write_tables(uint32_t bits) {
  static const element zero;
  static struct point unit, offset, offsets_so_far;
  const uint32_t last = DIGITS(work.curve->size) - 1;

  copy_bytes(unit.x, work.curve->gx, sizeof(element));
  copy_bytes(unit.y, work.curve->gy, sizeof(element));
  copy_bytes(unit.z, work.one, sizeof(element));
  shift_left(unit.x, bits);
  shift_left(unit.y, bits);
  copy_bytes(&offset, &unit, sizeof(offset));
  for (uint32_t i = 0; i < 2 * bits; i++) point_double(&offset);
  copy_bytes(&offsets_so_far, &offset, sizeof(offset));

  for (uint32_t digit = 0; digit < last; digit++) {
    write_row(digit, &offset, &unit);
    if (digit) point_add(&offsets_so_far, &offset);
    point_double(&offset);
    for (uint32_t i = 0; i < DIGIT_BITS; i++) point_double(&unit);
  }
  field_subtract(offsets_so_far.y, zero, offsets_so_far.y);
  write_row(last, &offsets_so_far, &unit);
}

static void set_power_of_two(element out, uint32_t exponent) {
  clear_bytes(out, sizeof(element));
  out[0] = 1;
  shift_left(out, exponent);
}

void pudica_curve_prepare(const struct key_type *type) {
  const struct curve *curve = type->parameters->constants;
  struct curve_numbers *numbers = &curve->tables->numbers;
  const uint32_t bits = 8 * type->field_size;

  work.curve = curve;
  work.field = (struct modulus){.product = work.product, .limbs = bits / 64};
  pudica_geometry_choose(&work.vectors, LAYOUT_VECTORS, type->field_size);
  for (int which = MODULO_N; which >= MODULO_P; which--) {
    montgomery_set_modulus(&work.field, which == MODULO_P ? curve->p : curve->n);
    copy_bytes(numbers->moduli[which].value, work.field.value, sizeof(element));
    set_power_of_two(numbers->moduli[which].helper, 3 * bits);
  }
  set_power_of_two(work.one, bits);
  set_power_of_two(work.vector_radix, bits + work.vectors.spare_bits);
  copy_bytes(&numbers->equation, &curve->equation, sizeof(struct equation));
  copy_bytes(work.coefficient, curve->equation.a, sizeof(element));
  shift_left(work.coefficient, bits);
  write_tables(bits);
}
