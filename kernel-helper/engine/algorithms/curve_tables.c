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
  uint32_t entries;     /* in a row */
  element one;          /* in Montgomery form */
  element coefficient;  /* the curve's a, likewise */
  element vector_radix; /* R in LAYOUT_VECTORS, mod p */
  struct point row[1 << CURVE_DIGIT_BITS_MAX];
  element z_products[1 << CURVE_DIGIT_BITS_MAX];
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

/* Scales two points to the same z. */
static void point_match(struct point *a, struct point *b) {
  element z_of_a;

  copy_bytes(z_of_a, a->z, sizeof(element));
  point_scale(a, b->z);
  point_scale(b, z_of_a);
}

/* a = a + b, for points with the same z that are neither equal nor opposite. They keep one z. */
static void point_add(struct point *a, struct point *b) {
  element run, rise, square;

  field_subtract(run, a->x, b->x);
  field_subtract(rise, a->y, b->y);
  field_multiply(square, run, run);
  field_multiply(a->x, a->x, square);
  field_multiply(b->x, b->x, square);
  field_multiply(b->z, b->z, run);
  field_subtract(run, a->x, b->x); /* run^3 */
  field_multiply(b->y, b->y, run);
  field_multiply(square, rise, rise);
  field_subtract(square, square, a->x);
  field_subtract(a->x, square, b->x);
  field_subtract(run, b->x, a->x);
  field_multiply(rise, rise, run);
  field_subtract(a->y, rise, b->y);
  copy_bytes(a->z, b->z, sizeof(element));
}

/* Brings the whole row to z = 1 with one inversion. */
static void make_row_affine(void) {
  element inverse, own;

  copy_bytes(work.z_products[0], work.row[0].z, sizeof(element));
  for (uint32_t j = 1; j < work.entries; j++)
    field_multiply(work.z_products[j], work.z_products[j - 1], work.row[j].z);
  field_invert(inverse, work.z_products[work.entries - 1]);
  for (uint32_t j = work.entries - 1; j > 0; j--) {
    field_multiply(own, inverse, work.z_products[j - 1]);
    field_multiply(inverse, inverse, work.row[j].z);
    point_scale(&work.row[j], own);
  }
  point_scale(&work.row[0], inverse);
}

static void write_coordinate(size_t row, size_t coordinate, uint32_t entry, const element value) {
  const struct curve_tables *tables = work.curve->tables;
  const size_t limbs = work.field.limbs;
  const size_t in_words = (coordinate * tables->rows[LAYOUT_WORDS]) + row;
  const size_t in_vectors = (coordinate * tables->rows[LAYOUT_VECTORS]) + row;
  element converted;

  if (row < tables->rows[LAYOUT_WORDS])
    copy_bytes(tables->multiples[LAYOUT_WORDS] + (((in_words * work.entries) + entry) * limbs),
               value, 8 * limbs);
  field_multiply(converted, value, work.vector_radix);
  pudica_geometry_write_entry(
      &work.vectors, tables->multiples[LAYOUT_VECTORS] + (in_vectors * work.vectors.block_size / 8),
      entry, converted);
}

static void write_row(uint32_t row, const struct point *offset, struct point *unit) {
  copy_bytes(&work.row[0], offset, sizeof(struct point));
  point_match(&work.row[0], unit);
  for (uint32_t j = 1; j < work.entries; j++) {
    copy_bytes(&work.row[j], &work.row[j - 1], sizeof(struct point));
    point_add(&work.row[j], unit);
  }
  make_row_affine();
  for (uint32_t j = 0; j < work.entries; j++) {
    write_coordinate(row, 0, j, work.row[j].x);
    write_coordinate(row, 1, j, work.row[j].y);
  }
}

/* Each row's offset is twice the one before, but the last row's cancels the others. */
static void write_rows(uint32_t first, uint32_t end, struct point *offset, struct point *unit) {
  static const element zero;
  static struct point sum;

  copy_bytes(&sum, offset, sizeof(sum));
  for (uint32_t row = first; row < end; row++) {
    if (row + 1 == end) {
      field_subtract(sum.y, zero, sum.y);
      write_row(row, &sum, unit);
    } else {
      write_row(row, offset, unit);
      point_match(&sum, offset);
      if (row > first) point_add(&sum, offset);
      point_double(offset);
    }
    for (uint32_t i = 0; i < work.vectors.digit_bits; i++) point_double(unit);
  }
}

/* The first offset is 2^(16F) * G. */
static void write_tables(uint32_t bits) {
  static struct point unit, offset;
  const uint32_t *rows = work.curve->tables->rows;

  copy_bytes(unit.x, work.curve->gx, sizeof(element));
  copy_bytes(unit.y, work.curve->gy, sizeof(element));
  copy_bytes(unit.z, work.one, sizeof(element));
  shift_left(unit.x, bits);
  shift_left(unit.y, bits);
  copy_bytes(&offset, &unit, sizeof(offset));
  for (uint32_t i = 0; i < 2 * bits; i++) point_double(&offset);
  write_rows(0, rows[LAYOUT_WORDS], &offset, &unit);
  write_rows(rows[LAYOUT_WORDS], rows[LAYOUT_VECTORS], &offset, &unit);
}

static void write_moduli(struct public_modulus *moduli) {
  const struct geometry *vectors = &work.vectors;

  pudica_geometry_write_modulus(vectors, &moduli[MODULO_P], ~0U, work.curve->p);
  pudica_geometry_write_modulus(vectors, &moduli[MODULO_N], ~0U, work.curve->n);
  pudica_geometry_write_modulus(vectors, &moduli[MODULO_BOTH], ~COLUMNS_MODULO_N, work.curve->p);
  pudica_geometry_write_modulus(vectors, &moduli[MODULO_BOTH], COLUMNS_MODULO_N, work.curve->n);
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
  const struct recipe recipe = {
      .field_size = type->field_size, .jobs = 1, .digit_bits = curve->tables->digit_bits};

  work.entries = 1U << recipe.digit_bits;
  work.curve = curve;
  work.field = (struct modulus){.product = work.product, .limbs = bits / 64};
  pudica_geometry_choose(&work.vectors, LAYOUT_VECTORS, &recipe);
  write_moduli(curve->tables->moduli);
  for (int which = MODULO_N; which >= MODULO_P; which--) {
    montgomery_set_modulus(&work.field, which == MODULO_P ? curve->p : curve->n);
    set_power_of_two(numbers->helpers[which], 3 * bits);
  }
  set_power_of_two(work.one, bits);
  set_power_of_two(work.vector_radix, bits + work.vectors.spare_bits);
  copy_bytes(&numbers->equation, &curve->equation, sizeof(struct equation));
  copy_bytes(work.coefficient, curve->equation.a, sizeof(element));
  shift_left(work.coefficient, bits);
  write_tables(bits);
}
