// SPDX-License-Identifier: MIT
#include "points.h"

#include "../machine/interpreter.h"
#include "../machine/testing.h"
#include "catalog.h"
#include "records.h"

_Static_assert(SLOTS_USED == SLOT_POWERS, "these are all the variables there are");
_Static_assert(sizeof(struct curve_numbers) <= sizeof(((struct numbers *)NULL)->constants), "fit");

/* In test builds only: a variant of the recipe, and the field of the operand that it reads. */
#define GIVEN_NONCE 1
#define NONCE_FIELD 4

/* While inverting, a wide machine has an accumulator and a square for each modulus. */
#define ODD_COLUMNS 0xaa
#define COLUMNS_MODULO_N 0xcc
#define A_COLUMN_MODULO_N 2
#define EVERY_COLUMN 0xff

#define OF_MODULUS(which, member)                              \
  ((which) == MODULO_P ? CURVE_NUMBER(moduli[MODULO_P].member) \
                       : CURVE_NUMBER(moduli[MODULO_N].member))

void pudica_emit_enter_modulus(struct pudica_core *core, enum curve_modulus which) {
  load_public(core, field(core, OF_MODULUS(which, value), 0));
  set_modulus(core);
  load_public(core, field(core, OF_MODULUS(which, helper), 0));
  pudica_emit_montgomery_constants(core);
}

static void load_pair(struct pudica_core *core, uint32_t for_p, uint32_t for_n) {
  load_public(core, field(core, for_n, 0));
  store(core, SLOT_SCRATCH);
  load_public(core, field(core, for_p, 0));
  merge(core, SLOT_SCRATCH, COLUMNS_MODULO_N);
}

static void enter_both_moduli(struct pudica_core *core) {
  load_pair(core, CURVE_NUMBER(moduli[MODULO_P].value), CURVE_NUMBER(moduli[MODULO_N].value));
  set_modulus(core);
  load_pair(core, CURVE_NUMBER(moduli[MODULO_P].helper), CURVE_NUMBER(moduli[MODULO_N].helper));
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
 * Ends an addition. Both points share the denominator Z; one is (X, Y), and the other lies A, the
 * run, and SLOT_RISE away from it. With V = X * run^2:
 *
 *   X = rise^2 - run^3 - 2V     Y = rise * (V - X) - Y * run^3     Z = Z * run
 *
 * Equal or opposite points give Z = 0, which stays zero and ends as STEP_AGAIN.
 */
static void finish_addition(struct pudica_core *core) {
  store(core, SLOT_RUN);
  multiply(core, SLOT_Z);
  store(core, SLOT_Z);
  load(core, SLOT_RUN);
  square(core);
  store(core, SLOT_SCRATCH);
  multiply(core, SLOT_RUN);
  store(core, SLOT_RUN);
  multiply(core, SLOT_Y);
  store(core, SLOT_Y);
  load(core, SLOT_SCRATCH);
  multiply(core, SLOT_X);
  store(core, SLOT_SCRATCH);
  load(core, SLOT_RISE);
  square(core);
  subtract(core, SLOT_RUN);
  subtract(core, SLOT_SCRATCH);
  subtract(core, SLOT_SCRATCH);
  store(core, SLOT_X);
  load(core, SLOT_SCRATCH);
  subtract(core, SLOT_X);
  multiply(core, SLOT_RISE);
  subtract(core, SLOT_Y);
  store(core, SLOT_Y);
}

static void add_table_entry(struct pudica_core *core, uint32_t round) {
  load(core, SLOT_Z);
  square(core);
  store(core, SLOT_RUN);
  multiply(core, SLOT_Z);
  store(core, SLOT_SCRATCH);
  select_entry(core, SLOT_SCALAR, (2 * round) + 1);
  multiply(core, SLOT_SCRATCH);
  subtract(core, SLOT_Y);
  store(core, SLOT_RISE);
  select_entry(core, SLOT_SCALAR, 2 * round);
  multiply(core, SLOT_RUN);
  subtract(core, SLOT_X);
  finish_addition(core);
}

/* Column c adds the point of column c ^ distance. Each scales its own point to the other's Z. */
static void add_other_column(struct pudica_core *core, uint32_t distance) {
  load(core, SLOT_Z);
  shuffle(core, distance);
  store(core, SLOT_SCRATCH);
  multiply(core, SLOT_Z);
  store(core, SLOT_Z);
  load(core, SLOT_SCRATCH);
  square(core);
  store(core, SLOT_RUN);
  multiply(core, SLOT_SCRATCH);
  multiply(core, SLOT_Y);
  store(core, SLOT_Y);
  shuffle(core, distance);
  subtract(core, SLOT_Y);
  store(core, SLOT_RISE);
  load(core, SLOT_RUN);
  multiply(core, SLOT_X);
  store(core, SLOT_X);
  shuffle(core, distance);
  subtract(core, SLOT_X);
  finish_addition(core);
}

/*
 * `slot` = 1 / `slot` in the even columns, by Fermat's little theorem: modulo n in `modulo_n`, and
 * modulo p in the rest. The exponents are read from the right, so that one multiplication squares
 * the odd columns and accumulates in the even ones.
 */
static void invert_by_ladder(struct pudica_core *core, uint32_t slot, uint32_t modulo_n) {
  const struct curve *curve = pudica_curve_of(core);
  uint8_t for_p[SHORT_FIELD_MAX], for_n[SHORT_FIELD_MAX];
  const uint32_t bits = two_less(for_p, curve->p);

  two_less(for_n, curve->n); /* It is no longer. */
  load_montgomery_one(core);
  merge(core, slot, ODD_COLUMNS);
  for (uint32_t bit = 0; bit < bits; bit++) {
    ladder(core, ODD_COLUMNS | (bit_is_set(for_p, bit) ? EVERY_COLUMN & ~modulo_n : 0) |
                     (bit_is_set(for_n, bit) ? modulo_n : 0));
  }
  store(core, slot);
}

/* `slot` = 1 / `slot` in column 0, modulo the present modulus, which is `which`. */
static void invert_one(struct pudica_core *core, uint32_t slot, enum curve_modulus which) {
  if (is_wide(core)) {
    invert_by_ladder(core, slot, which == MODULO_N ? EVERY_COLUMN : 0);
  } else {
    load(core, slot);
    invert(core, SLOT_R_SQUARED);
    store(core, slot);
  }
}

static bool inverts_both_at_once(const struct pudica_core *core) {
  return core->geometry.width >= 4;
}

void pudica_emit_multiple(struct pudica_core *core, bool with_scalar_inverse) {
  const uint32_t width = core->geometry.width;
  const uint32_t rounds = DIGITS(pudica_curve_of(core)->size) / width;

  derive_scalar(core, SLOT_SCALAR_INVERSE);
  store(core, SLOT_SCALAR);
  if (with_scalar_inverse && !inverts_both_at_once(core)) {
    invert_one(core, SLOT_SCALAR_INVERSE, MODULO_N);
    spread_column(core, 0);
    store(core, SLOT_SCALAR_INVERSE);
  }

  pudica_emit_enter_modulus(core, MODULO_P);
  select_entry(core, SLOT_SCALAR, 0);
  store(core, SLOT_X);
  select_entry(core, SLOT_SCALAR, 1);
  store(core, SLOT_Y);
  load_montgomery_one(core);
  store(core, SLOT_Z);
  for (uint32_t round = 1; round < rounds; round++) add_table_entry(core, round);
  for (uint32_t distance = 1; distance < width; distance *= 2) add_other_column(core, distance);
  load(core, SLOT_Z);
  require_no_multiple(core, STEP_AGAIN);
}

void pudica_emit_inverses(struct pudica_core *core, bool with_scalar_inverse) {
  const bool both = with_scalar_inverse && inverts_both_at_once(core);

  if (both) enter_both_moduli(core);
  load(core, SLOT_Z);
  spread_column(core, 0);
  if (both) merge(core, SLOT_SCALAR_INVERSE, COLUMNS_MODULO_N);
  store(core, SLOT_INVERSE);
  if (both) {
    invert_by_ladder(core, SLOT_INVERSE, COLUMNS_MODULO_N);
    spread_column(core, A_COLUMN_MODULO_N);
    store(core, SLOT_SCALAR_INVERSE);
  } else {
    invert_one(core, SLOT_INVERSE, MODULO_P);
  }
}

void pudica_emit_coordinate(struct pudica_core *core, uint32_t slot) {
  multiply(core, slot);
  pudica_emit_leave_montgomery(core);
  spread_column(core, 0);
  store(core, slot);
}

void pudica_emit_check_scalar(struct pudica_core *core) {
  derive_scalar(core, SLOT_SCALAR_AFRESH);
  subtract(core, SLOT_SCALAR);
  require_multiple(core, PUDICA_FAULT);
}

void pudica_emit_release_point(struct pudica_core *core, uint32_t offset) {
  load(core, SLOT_X);
  release(core, field(core, offset, 0));
  load(core, SLOT_Y);
  release(core, field(core, offset, 1));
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

  request->recipe.variables = SLOTS_USED;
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
  const uint32_t size = accept_curve(core, request)->size;

  request->result_size = 2 * size;
  clear_bytes(core->numbers.operand, sizeof(core->numbers.operand));
#ifdef PUDICA_TESTING
  if (pudica_test_hooks.nonce) {
    request->recipe.variant = GIVEN_NONCE;
    copy_reversed(core->numbers.operand + ((size_t)NONCE_FIELD * request->recipe.field_size),
                  pudica_test_hooks.nonce, size);
  }
#endif
}

/*
 * A nonce depends on the seed, the key (through its tag, which covers all of it) and the digest,
 * which is the operand's first field. So a generator that repeats itself cannot give two different
 * signatures one nonce.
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
}
