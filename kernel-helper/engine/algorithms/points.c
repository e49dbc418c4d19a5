// SPDX-License-Identifier: MIT
#include "points.h"

#include "../machine/interpreter.h"
#include "../machine/testing.h"
#include "catalog.h"
#include "records.h"

_Static_assert(SLOTS_USED == SLOT_HELD_1, "these are all the variables there are");
_Static_assert(sizeof(struct curve_numbers) <= sizeof(((struct numbers *)NULL)->constants), "fit");

/* In test builds only: a variant of the recipe, and the field of the operand that it reads. */
#define GIVEN_NONCE 1
#define NONCE_FIELD 4

/* While inverting, a wide machine has an accumulator and a square for each modulus. */
#define ODD_COLUMNS 0xaaU
#define A_COLUMN_MODULO_N 2

enum coordinate { X, Y };

void pudica_emit_enter_modulus(struct pudica_core *core, enum curve_modulus which) {
  set_public_modulus(core, which);
  load_curve_number(
      core, which == MODULO_P ? CURVE_NUMBER(helpers[MODULO_P]) : CURVE_NUMBER(helpers[MODULO_N]));
  pudica_emit_montgomery_constants(core);
}

/*
 * A = a scalar below n, from twice as many derived bits so that it has no bias to speak of. Its
 * Montgomery form goes to `slot`, and n stays the modulus.
 */
static void derive_scalar(struct pudica_core *core, uint32_t slot) {
  struct instruction low = loader(OP_FETCH, SEALING_RANDOM, field(core, 0, 0));
  struct instruction high = loader(OP_FETCH, SEALING_RANDOM, field(core, 0, 1));

#ifdef PUDICA_TESTING
  if (core->program.recipe.variant == GIVEN_NONCE) {
    low = loader(OP_PUBLIC, 0, field(core, CORE_OFFSET(numbers.operand), NONCE_FIELD));
    high = loader(OP_PUBLIC, 0, field(core, CORE_OFFSET(numbers.zero), 0));
  }
#endif
  pudica_emit_enter_modulus(core, MODULO_N);
  pudica_emit_reduce_wide(core, low, high);
  store(core, slot);
  pudica_emit_leave_montgomery(core);
}

/*
 * Ends an addition. Both points share the denominator Z, which is in SLOT_HELD_0. One is (X, Y),
 * and the other is (A, Y + rise). With run = X - A and V = X * run^2:
 *
 *   X' = rise^2 + run^3 - 2V     Y' = rise * (X' - V) - Y * run^3     Z' = Z * run
 *
 * The order keeps as much as it can in the held slots. Equal or opposite points give Z = 0, which
 * stays zero and ends as STEP_AGAIN.
 */
static void finish_addition(struct pudica_core *core) {
  store(core, SLOT_HELD_1);
  load(core, SLOT_X);
  subtract(core, SLOT_HELD_1);
  store(core, SLOT_HELD_1); /* run */
  multiply(core, SLOT_HELD_0);
  store(core, SLOT_Z);
  load(core, SLOT_HELD_1);
  square(core);
  store(core, SLOT_HELD_0);
  multiply(core, SLOT_HELD_1);
  store(core, SLOT_HELD_1); /* run^3 */
  load(core, SLOT_X);
  multiply(core, SLOT_HELD_0);
  store(core, SLOT_HELD_0); /* V */
  load(core, SLOT_RISE);
  square(core);
  add(core, SLOT_HELD_1);
  subtract(core, SLOT_HELD_0);
  subtract(core, SLOT_HELD_0);
  store(core, SLOT_X);
  subtract(core, SLOT_HELD_0);
  multiply(core, SLOT_RISE);
  store(core, SLOT_HELD_0);
  load(core, SLOT_Y);
  multiply(core, SLOT_HELD_1);
  store(core, SLOT_HELD_1);
  load(core, SLOT_HELD_0);
  subtract(core, SLOT_HELD_1);
  store(core, SLOT_Y);
}

/* A = a coordinate of the entry that each share's digit names, in the rows from `row` on. */
static void select_coordinate(struct pudica_core *core, enum coordinate which, uint32_t row) {
  const uint32_t rows = pudica_curve_of(core)->tables->rows[core->interpreter->layout];

  for (uint32_t each = row; each < row + core->geometry.shares; each++)
    select_entry(core, SLOT_SCALAR, each | ((which * rows) + each) << 16);
}

static void add_table_entry(struct pudica_core *core, uint32_t row) {
  load(core, SLOT_Z);
  store(core, SLOT_HELD_0);
  square(core);
  store(core, SLOT_HELD_1);
  select_coordinate(core, Y, row);
  multiply(core, SLOT_HELD_0);
  multiply(core, SLOT_HELD_1);
  subtract(core, SLOT_Y);
  store(core, SLOT_RISE);
  select_coordinate(core, X, row);
  multiply(core, SLOT_HELD_1);
  finish_addition(core);
}

/* Column c adds the point of column c ^ distance. Each scales its own point to the other's Z. */
static void add_other_column(struct pudica_core *core, uint32_t distance) {
  load(core, SLOT_Z);
  shuffle(core, distance);
  store(core, SLOT_HELD_0);
  square(core);
  store(core, SLOT_HELD_1);
  multiply(core, SLOT_HELD_0);
  multiply(core, SLOT_Y);
  store(core, SLOT_Y);
  shuffle(core, distance);
  subtract(core, SLOT_Y);
  store(core, SLOT_RISE);
  load(core, SLOT_Z);
  multiply(core, SLOT_HELD_0);
  store(core, SLOT_HELD_0);
  load(core, SLOT_X);
  multiply(core, SLOT_HELD_1);
  store(core, SLOT_X);
  shuffle(core, distance);
  finish_addition(core);
}

/* Every column of a job gets the sum of its shares, and with the same Z. */
static void add_up_shares(struct pudica_core *core) {
  const uint32_t shares = core->geometry.shares;

  for (uint32_t distance = 1; distance < shares; distance *= 2) add_other_column(core, distance);
  for (uint32_t slot = SLOT_X; shares > 1 && slot <= SLOT_Z; slot++) {
    load(core, slot);
    shuffle(core, (shares - 1) << 8);
    store(core, slot);
  }
}

/*
 * A group inverts just the product of its jobs' values. This makes A that product, and leaves each
 * job the product of the others' in `slot`.
 */
static void multiply_jobs_together(struct pudica_core *core, uint32_t slot) {
  const uint32_t shares = core->geometry.shares;

  load(core, slot);
  for (uint32_t distance = shares; distance < core->geometry.width; distance *= 2) {
    store(core, SLOT_HELD_0);
    shuffle(core, distance);
    store(core, SLOT_HELD_1);
    if (distance > shares) multiply(core, slot);
    store(core, slot);
    load(core, SLOT_HELD_0);
    multiply(core, SLOT_HELD_1);
  }
}

/* `slot` = each job's own inverse, given that of the product in one column of A. */
static void take_own_inverse(struct pudica_core *core, uint32_t slot, uint32_t column) {
  spread_column(core, column);
  if (core->geometry.jobs > 1) multiply(core, slot);
  store(core, slot);
}

/*
 * A = 1 / A in the even columns, by Fermat's little theorem: modulo n in `modulo_n`, and modulo p
 * in the rest. The exponents are odd and are read from the right, so that one multiplication
 * squares the odd columns and accumulates in the even ones.
 */
static void invert_by_ladder(struct pudica_core *core, uint32_t modulo_n) {
  const struct curve *curve = pudica_curve_of(core);
  uint8_t for_p[SHORT_FIELD_MAX], for_n[SHORT_FIELD_MAX];
  const uint32_t bits = two_less(for_p, curve->p);

  two_less(for_n, curve->n); /* It is no longer. */
  ladder(core, ODD_COLUMNS);
  for (uint32_t bit = 1; bit < bits; bit++) {
    ladder(core, ODD_COLUMNS | (bit_is_set(for_p, bit) ? EVERY_COLUMN & ~modulo_n : 0) |
                     (bit_is_set(for_n, bit) ? modulo_n : 0));
  }
}

/*
 * The same at width 1. The exponent is read from the left, in windows that begin and end with a
 * one.
 */
static void invert_by_windows(struct pudica_core *core, const uint64_t *prime) {
  static const uint8_t odd_powers[] = {SLOT_HELD_0, SLOT_SCALAR_AFRESH, SLOT_RISE, SLOT_HELD_1};
  uint8_t exponent[SHORT_FIELD_MAX];
  const uint32_t bits = two_less(exponent, prime);
  uint32_t squares = 0;

  store(core, odd_powers[0]);
  square(core);
  store(core, SLOT_SCRATCH);
  load(core, odd_powers[0]);
  for (size_t i = 1; i < COUNT_OF(odd_powers); i++) {
    multiply(core, SLOT_SCRATCH);
    store(core, odd_powers[i]);
  }
  load(core, odd_powers[0]);
  for (uint32_t left = bits - 1; left > 0;) {
    uint32_t window = 0;

    for (; !bit_is_set(exponent, left - 1); left--) squares++;
    for (; left > 0 && window < COUNT_OF(odd_powers); squares++)
      window = (2 * window) + bit_is_set(exponent, --left);
    for (; window % 2 == 0; window /= 2, left++) squares--;
    pudica_emit(core, OP_SQUARE, 0, 0, squares);
    multiply(core, odd_powers[window / 2]);
    squares = 0;
  }
}

/* `slot` = 1 / `slot` modulo the present modulus, which is `which`. */
static void invert_one(struct pudica_core *core, uint32_t slot, enum curve_modulus which) {
  const struct curve *curve = pudica_curve_of(core);

  multiply_jobs_together(core, slot);
  if (is_wide(core))
    invert_by_ladder(core, which == MODULO_N ? EVERY_COLUMN : 0);
  else if (core->interpreter->inverts)
    invert(core, SLOT_R_SQUARED);
  else
    invert_by_windows(core, which == MODULO_N ? curve->n : curve->p);
  take_own_inverse(core, slot, 0);
}

static void invert_both(struct pudica_core *core) {
  set_public_modulus(core, MODULO_N);
  multiply_jobs_together(core, SLOT_SCALAR_INVERSE);
  store(core, SLOT_SCRATCH);
  set_public_modulus(core, MODULO_P);
  multiply_jobs_together(core, SLOT_Z);
  merge(core, SLOT_SCRATCH, COLUMNS_MODULO_N);
  set_public_modulus(core, MODULO_BOTH);
  invert_by_ladder(core, COLUMNS_MODULO_N);
  store(core, SLOT_HELD_0);
  set_public_modulus(core, MODULO_N);
  take_own_inverse(core, SLOT_SCALAR_INVERSE, A_COLUMN_MODULO_N);
  set_public_modulus(core, MODULO_P);
  load(core, SLOT_HELD_0);
  take_own_inverse(core, SLOT_Z, 0);
}

static bool inverts_both_at_once(const struct pudica_core *core) {
  return core->geometry.width >= 4;
}

void pudica_emit_multiple(struct pudica_core *core, bool with_scalar_inverse) {
  const uint32_t shares = core->geometry.shares;
  const uint32_t rows =
      pudica_curve_of(core)->tables->rows[shares > 1 ? LAYOUT_VECTORS : LAYOUT_WORDS];

  derive_scalar(core, SLOT_SCALAR_INVERSE);
  store(core, SLOT_SCALAR);
  if (with_scalar_inverse && !inverts_both_at_once(core))
    invert_one(core, SLOT_SCALAR_INVERSE, MODULO_N);

  pudica_emit_enter_modulus(core, MODULO_P);
  select_coordinate(core, X, 0);
  store(core, SLOT_X);
  select_coordinate(core, Y, 0);
  store(core, SLOT_Y);
  load_montgomery_one(core);
  store(core, SLOT_Z);
  for (uint32_t row = shares; row < rows; row += shares) add_table_entry(core, row);
  add_up_shares(core);
  load(core, SLOT_Z);
  require_no_multiple(core, STEP_AGAIN);
}

void pudica_emit_inverses(struct pudica_core *core, bool with_scalar_inverse) {
  if (with_scalar_inverse && inverts_both_at_once(core))
    invert_both(core);
  else
    invert_one(core, SLOT_Z, MODULO_P);
}

void pudica_emit_coordinate(struct pudica_core *core, uint32_t slot) {
  multiply(core, slot);
  pudica_emit_leave_montgomery(core);
  store(core, slot);
}

void pudica_emit_check_scalar(struct pudica_core *core) {
  derive_scalar(core, SLOT_SCALAR_AFRESH);
  subtract(core, SLOT_SCALAR);
  require_multiple(core, PUDICA_FAULT);
}

void pudica_emit_release_point(struct pudica_core *core, uint32_t offset) {
  pudica_emit_release_each(core, SLOT_X, offset, X);
  pudica_emit_release_each(core, SLOT_Y, offset, Y);
}

void pudica_emit_curve_key(struct pudica_core *core) {
  pudica_emit_release_point(core, CORE_OFFSET(output) + HEADER_SIZE);
  load(core, SLOT_SCALAR);
  put(core, SEALING_OUTPUT, field(core, 0, 0));
  write_tag(core, SEALING_OUTPUT);
}

const struct curve *pudica_curve_of(const struct pudica_core *core) {
  return pudica_key_type_of(core->program.recipe.shape)->parameters->constants;
}

static const struct curve *accept_curve(struct pudica_core *core, struct request *request) {
  const struct curve *curve = request->type->parameters->constants;

  request->recipe.variables = SLOT_POWERS;
  request->recipe.digit_bits = curve->tables->digit_bits;
  request->recipe.moduli = curve->tables->moduli;
  request->recipe.table = curve->tables->multiples[core->interpreter->layout];
  copy_bytes(core->numbers.constants, &curve->tables->numbers, sizeof(struct curve_numbers));
  return curve;
}

enum pudica_status pudica_accept_curve_key(struct pudica_core *core, struct request *request) {
  accept_curve(core, request);
  request->result_size = pudica_record_layout_of(request->type->shape).size;
  return asks_for_new_key(core) ? PUDICA_OK : PUDICA_BAD_REQUEST;
}

void pudica_accept_curve_signature(struct pudica_core *core, struct request *request) {
  request->result_size = 2 * accept_curve(core, request)->size;
#ifdef PUDICA_TESTING
  if (pudica_test_hooks.nonce) request->recipe.variant = GIVEN_NONCE;
#endif
}

/*
 * A nonce depends on the seed, the key (through its tag, which covers all of it) and the digest. So
 * a generator that repeats itself cannot give two different signatures one nonce. The other jobs of
 * a group take further bytes of the same keystream, and the seed has their keys and digests too.
 */
void pudica_begin_nonce(struct pudica_core *core, const struct entropy *entropy) {
  struct {
    uint8_t seed[sizeof(entropy->seed)];
    uint8_t tag[PUDICA_TAG_SIZE];
    uint8_t digest[SHORT_FIELD_MAX]; /* big-endian, in F bytes */
  } context;

  _Static_assert(sizeof(context) <= CONTEXT_MAX, "the KDF takes all of it");
  copy_bytes(context.seed, entropy->seed, sizeof(context.seed));
  copy_bytes(context.tag, core->key + core->key_size - PUDICA_TAG_SIZE, PUDICA_TAG_SIZE);
  copy_reversed(context.digest, core->numbers.operand, core->geometry.field_size);
  pudica_sealing_draw(core, SEALING_RANDOM, PUDICA_LABEL_NONCE, &context,
                      sizeof(context.seed) + sizeof(context.tag) + core->geometry.field_size);
#ifdef PUDICA_TESTING
  for (size_t job = 0; pudica_test_hooks.nonce && job < core->geometry.jobs; job++) {
    const uint32_t size = pudica_curve_of(core)->size;

    copy_reversed(core->numbers.operand + place_of(core, NONCE_FIELD, job),
                  pudica_test_hooks.nonce + (job * size), size);
  }
#endif
}
