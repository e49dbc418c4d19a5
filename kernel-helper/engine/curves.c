// SPDX-License-Identifier: MIT
/* Computes the curves' tables at start. Everything here is public, so none of it hides its time. */
#include "curves.h"

#include "bytes.h"
#include "geometry.h"
#include "portable/bignum.h"

typedef uint64_t element[CURVE_LIMBS_MAX];

/* Jacobian coordinates in Montgomery form. */
struct point {
  element x, y, z;
};

struct curve {
  uint32_t shape;
  element p, n, gx, gy;
  uint64_t *portable_table;
  uint64_t *register_table;
};

#define TABLE_WORDS(bits, width, words) ((bits) / DIGIT_BITS / (width)*2 * DIGIT_VALUES * (words))

static uint64_t p256_portable[TABLE_WORDS(256, 1, 4)] LINE_ALIGNED;
static uint64_t p384_portable[TABLE_WORDS(384, 1, 6)] LINE_ALIGNED;
static uint64_t p256_registers[TABLE_WORDS(256, 8, VECTOR_SLOT_SIZE / 8)] LINE_ALIGNED;
static uint64_t p384_registers[TABLE_WORDS(384, 4, VECTOR_SLOT_SIZE / 8)] LINE_ALIGNED;
static struct curve_numbers curve_numbers[2];

/* From NIST SP 800-186, least significant limb first. */
static const struct curve curves[2] = {
    {
        .shape = PUDICA_SHAPE_P256,
        .p = {0xffffffffffffffff, 0x00000000ffffffff, 0x0000000000000000, 0xffffffff00000001},
        .n = {0xf3b9cac2fc632551, 0xbce6faada7179e84, 0xffffffffffffffff, 0xffffffff00000000},
        .gx = {0xf4a13945d898c296, 0x77037d812deb33a0, 0xf8bce6e563a440f2, 0x6b17d1f2e12c4247},
        .gy = {0xcbb6406837bf51f5, 0x2bce33576b315ece, 0x8ee7eb4a7c0f9e16, 0x4fe342e2fe1a7f9b},
        .portable_table = p256_portable,
        .register_table = p256_registers,
    },
    {
        .shape = PUDICA_SHAPE_P384,
        .p = {0x00000000ffffffff, 0xffffffff00000000, 0xfffffffffffffffe, 0xffffffffffffffff,
              0xffffffffffffffff, 0xffffffffffffffff},
        .n = {0xecec196accc52973, 0x581a0db248b0a77a, 0xc7634d81f4372ddf, 0xffffffffffffffff,
              0xffffffffffffffff, 0xffffffffffffffff},
        .gx = {0x3a545e3872760ab7, 0x5502f25dbf55296c, 0x59f741e082542a38, 0x6e1d3b628ba79b98,
               0x8eb1c71ef320ad74, 0xaa87ca22be8b0537},
        .gy = {0x7a431d7c90ea0e5f, 0x0a60b1ce1d7e819d, 0xe9da3113b5f0b8c0, 0xf8f41dbd289a147c,
               0x5d9e98bf9292dc29, 0x3617de4a96262c6f},
        .portable_table = p384_portable,
        .register_table = p384_registers,
    },
};

/* The state of building one curve's tables. Static, since a kernel stack is small. */
static struct {
  const struct curve *curve;
  struct modulus field;
  struct geometry vectors;
  element one;            /* in Montgomery form */
  element register_radix; /* the register engine's R, mod p */
  struct point row[DIGIT_VALUES];
  element z_products[DIGIT_VALUES];
  uint64_t product[2 * CURVE_LIMBS_MAX];
} work;

static void field_multiply(element out, const element a, const element b) {
  pudica_bignum_multiply(out, a, b, &work.field);
}

static void field_add(element out, const element a, const element b) {
  pudica_bignum_add(out, a, b, &work.field);
}

static void field_subtract(element out, const element a, const element b) {
  pudica_bignum_subtract(out, a, b, &work.field);
}

static void shift_left(element value, uint32_t bits) {
  while (bits--) field_add(value, value, value);
}

static void field_invert(element out, const element value) {
  const struct curve_numbers *numbers = pudica_curve_numbers(work.curve->shape);

  copy_bytes(out, work.one, sizeof(element));
  for (uint32_t bit = 64 * work.field.limbs; bit-- > 0;) {
    field_multiply(out, out, out);
    if (bit_is_set((const uint8_t *)numbers->moduli[MODULO_P].minus_two, bit))
      field_multiply(out, out, value);
  }
}

/* a = 2a, on a curve whose first coefficient is -3. */
static void point_double(struct point *a) {
  element slope, s, t;

  field_multiply(t, a->z, a->z);
  field_subtract(s, a->x, t);
  field_add(t, a->x, t);
  field_multiply(t, s, t);
  field_add(slope, t, t);
  field_add(slope, slope, t); /* 3(x^2 - z^4) */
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
  const size_t portable = (((2 * digit) + coordinate) * DIGIT_VALUES) + entry;
  const size_t in_vectors = (((2 * (digit / width)) + coordinate) * DIGIT_VALUES) + entry;
  uint64_t *column = work.curve->register_table + (in_vectors * VECTORS * VECTOR_LANES) +
                     (digit % width * work.vectors.lanes);
  uint64_t converted[CURVE_LIMBS_MAX + 1] = {0};

  copy_bytes(work.curve->portable_table + (portable * limbs), value, 8 * limbs);
  field_multiply(converted, value, work.register_radix);
  for (size_t limb = 0; limb * LIMB_BITS < 64 * limbs; limb++) {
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
  const uint32_t last = (bits / DIGIT_BITS) - 1;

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

static void prepare_curve(const struct curve *curve, struct curve_numbers *numbers) {
  const uint32_t bits = 8 * pudica_record_layout_of(curve->shape).field_size;

  work.curve = curve;
  work.field = (struct modulus){.product = work.product, .limbs = bits / 64};
  pudica_geometry_choose(&work.vectors, PUDICA_ENGINE_REGISTERS, curve->shape);
  for (int which = MODULO_N; which >= MODULO_P; which--) {
    pudica_bignum_set_modulus(&work.field, which == MODULO_P ? curve->p : curve->n);
    copy_bytes(numbers->moduli[which].value, work.field.value, sizeof(element));
    copy_bytes(numbers->moduli[which].minus_two, work.field.value, sizeof(element));
    numbers->moduli[which].minus_two[0] -= 2;
    set_power_of_two(numbers->moduli[which].helper, 3 * bits);
  }
  set_power_of_two(work.one, bits);
  set_power_of_two(work.register_radix, bits + work.vectors.spare_bits);
  write_tables(bits);
}

void pudica_engine_init(void) {
  for (uint32_t i = 0; i < 2; i++) prepare_curve(&curves[i], &curve_numbers[i]);
}

const struct curve_numbers *pudica_curve_numbers(uint32_t shape) {
  return &curve_numbers[shape - PUDICA_SHAPE_P256];
}

const uint64_t *pudica_curve_table(uint32_t shape, uint32_t engine) {
  const struct curve *curve = &curves[shape - PUDICA_SHAPE_P256];

  return engine == PUDICA_ENGINE_REGISTERS ? curve->register_table : curve->portable_table;
}
