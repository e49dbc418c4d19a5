// SPDX-License-Identifier: MIT
/*
 * ECDSA, and the making of its keys, on any curve of curves.c.
 *
 * A wide machine gives each column its share of the scalar's digits and then adds the columns up.
 * It also inverts modulo p and modulo n at once. A narrow one does these things in turn.
 */
#include "../machine/bytes.h"
#include "../machine/interpreter.h"
#include "../machine/program.h"
#include "../machine/testing.h"
#include "curve_tables.h"
#include "records.h"

enum {
  SLOT_SCALAR = SLOT_FIRST_FREE,
  SLOT_SCALAR_INVERSE, /* in Montgomery form; the scalar itself until it is inverted */
  SLOT_X,              /* the running point, in Jacobian coordinates */
  SLOT_Y,
  SLOT_Z,
  SLOT_RUN, /* the chord's slope is rise / run */
  SLOT_RISE,
  SLOTS_USED,
  /* Once the point is complete, these take the place of what it needs no more. */
  SLOT_INVERSE = SLOT_RUN,
  SLOT_SCALAR_AFRESH = SLOT_RUN,
  SLOT_R = SLOT_Z,
  SLOT_S = SLOT_RISE,
};

_Static_assert(SLOTS_USED == SLOT_POWERS, "these are all the variables there are");
_Static_assert(sizeof(struct curve_numbers) <= sizeof(((struct numbers *)NULL)->constants), "fit");

#define GIVEN_NONCE 1 /* a variant of the recipe, in test builds only */

/* The fields of core->numbers.operand. The check has a copy of the digest to itself. */
enum operand { DIGEST, DIGEST_TO_CHECK, NONCE_IF_GIVEN };

/* While inverting, a wide machine has an accumulator and a square for each modulus. */
#define ODD_COLUMNS 0xaa
#define COLUMNS_MODULO_N 0xcc
#define ACCUMULATORS_MODULO_P 0x11
#define ACCUMULATORS_MODULO_N 0x44
#define A_COLUMN_MODULO_N 2

#define CURVE_NUMBER(member) \
  (CORE_OFFSET(numbers.constants) + (uint32_t)offsetof(struct curve_numbers, member))
#define OF_MODULUS(which, member)                              \
  ((which) == MODULO_P ? CURVE_NUMBER(moduli[MODULO_P].member) \
                       : CURVE_NUMBER(moduli[MODULO_N].member))

static void enter_modulus(struct pudica_core *core, enum curve_modulus which) {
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
    low = loader(OP_PUBLIC, 0, field(core, CORE_OFFSET(numbers.operand), NONCE_IF_GIVEN));
    high = loader(OP_PUBLIC, 0, field(core, CORE_OFFSET(numbers.zero), 0));
  }
#endif
  enter_modulus(core, MODULO_N);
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

/* (X, Y, Z) = SLOT_SCALAR * G, in every column. */
static void multiply_generator(struct pudica_core *core) {
  const uint32_t width = core->geometry.width;
  const uint32_t rounds = 8 * core->geometry.field_size / DIGIT_BITS / width;

  enter_modulus(core, MODULO_P);
  select_entry(core, SLOT_SCALAR, 0);
  store(core, SLOT_X);
  select_entry(core, SLOT_SCALAR, 1);
  store(core, SLOT_Y);
  load_montgomery_one(core);
  store(core, SLOT_Z);
  for (uint32_t round = 1; round < rounds; round++) add_table_entry(core, round);
  for (uint32_t distance = 1; distance < width; distance *= 2) add_other_column(core, distance);
}

/* On a narrow machine. */
static void invert_one(struct pudica_core *core, uint32_t from, uint32_t to) {
  load(core, from);
  invert(core, SLOT_R_SQUARED);
  store(core, to);
}

/*
 * SLOT_INVERSE = 1 / Z in column 0, and SLOT_SCALAR_INVERSE = 1 / scalar, by Fermat's little
 * theorem. The exponents are read from the right, so that one multiplication squares the odd
 * columns and accumulates in the even ones.
 */
static void invert_both(struct pudica_core *core) {
  const struct curve_numbers *curve = (const void *)core->numbers.constants;

  enter_both_moduli(core);
  load(core, SLOT_Z);
  spread_column(core, 0);
  merge(core, SLOT_SCALAR_INVERSE, COLUMNS_MODULO_N);
  store(core, SLOT_INVERSE);
  load_montgomery_one(core);
  merge(core, SLOT_INVERSE, ODD_COLUMNS);
  for (uint32_t bit = 0; bit < 8 * core->geometry.field_size; bit++) {
    uint32_t columns = ODD_COLUMNS;

    if (bit_is_set((const uint8_t *)curve->moduli[MODULO_P].minus_two, bit))
      columns |= ACCUMULATORS_MODULO_P;
    if (bit_is_set((const uint8_t *)curve->moduli[MODULO_N].minus_two, bit))
      columns |= ACCUMULATORS_MODULO_N;
    ladder(core, columns);
  }
  store(core, SLOT_INVERSE);
  spread_column(core, A_COLUMN_MODULO_N);
  store(core, SLOT_SCALAR_INVERSE);
}

/* `slot` = A * `slot`, out of Montgomery form and in every column. */
static void finish_coordinate(struct pudica_core *core, uint32_t slot) {
  multiply(core, slot);
  pudica_emit_leave_montgomery(core);
  spread_column(core, 0);
  store(core, slot);
}

/*
 * Requires y^2 = (x^2 + a) * x + b, and that the scalar is still the one that was derived. A fault
 * in the additions leaves the curve, and a changed digit fails the comparison. It leaves n as the
 * modulus, and sets SLOT_SCALAR_AFRESH.
 */
static void check_point(struct pudica_core *core) {
  enter_modulus(core, MODULO_P);
  load(core, SLOT_X);
  multiply(core, SLOT_R_SQUARED);
  store(core, SLOT_Z);
  multiply(core, SLOT_X);
  store(core, SLOT_SCRATCH);
  load_public(core, field(core, CURVE_NUMBER(a), 0));
  add(core, SLOT_SCRATCH);
  multiply(core, SLOT_Z);
  store(core, SLOT_SCRATCH);
  load_public(core, field(core, CURVE_NUMBER(b), 0));
  add(core, SLOT_SCRATCH);
  store(core, SLOT_SCRATCH);
  load(core, SLOT_Y);
  multiply(core, SLOT_R_SQUARED);
  multiply(core, SLOT_Y);
  subtract(core, SLOT_SCRATCH);
  require_multiple(core, PUDICA_FAULT);

  derive_scalar(core, SLOT_SCALAR_AFRESH);
  subtract(core, SLOT_SCALAR);
  require_multiple(core, PUDICA_FAULT);
}

/*
 * (X, Y) = SLOT_SCALAR * G, affine and checked, in every column. What follows is in the same step,
 * so no value lies in a checkpoint between its check and its release.
 */
static void compute_point(struct pudica_core *core) {
  derive_scalar(core, SLOT_SCALAR_INVERSE);
  store(core, SLOT_SCALAR);
  if (!is_wide(core)) invert_one(core, SLOT_SCALAR_INVERSE, SLOT_SCALAR_INVERSE);
  multiply_generator(core);
  load(core, SLOT_Z);
  require_no_multiple(core, STEP_AGAIN);
  if (is_wide(core))
    invert_both(core);
  else
    invert_one(core, SLOT_Z, SLOT_INVERSE);

  cut_no_more(core);
  load(core, SLOT_INVERSE);
  square(core);
  store(core, SLOT_Z);
  finish_coordinate(core, SLOT_X);
  load(core, SLOT_Z);
  multiply(core, SLOT_INVERSE);
  finish_coordinate(core, SLOT_Y);
  check_point(core);
}

/* A = the Montgomery form of digest + r * d, where slot `r` holds r or x. */
static void load_numerator(struct pudica_core *core, uint32_t r, enum operand digest) {
  fetch(core, SEALING_KEY, field(core, 0, 0));
  multiply(core, SLOT_R_SQUARED);
  store(core, SLOT_SCRATCH);
  load(core, r);
  multiply(core, SLOT_R_SQUARED);
  multiply(core, SLOT_SCRATCH);
  store(core, SLOT_SCRATCH);
  load_public(core, field(core, CORE_OFFSET(numbers.operand), digest));
  multiply(core, SLOT_R_SQUARED);
  add(core, SLOT_SCRATCH);
}

/* `slot` = the number whose Montgomery form is A, which must not be zero. */
static void finish_signature_part(struct pudica_core *core, uint32_t slot) {
  pudica_emit_leave_montgomery(core);
  require_nonzero(core, STEP_AGAIN);
  store(core, slot);
}

/*
 * Requires s * k = digest + x * d. It shares no value with the computation of s: the record is
 * opened again, and k has been derived again.
 */
static void check_signature(struct pudica_core *core) {
  open_record(core, SEALING_KEY, PUDICA_FAULT);
  load_numerator(core, SLOT_X, DIGEST_TO_CHECK);
  store(core, SLOT_Y);
  load(core, SLOT_S);
  multiply(core, SLOT_R_SQUARED);
  multiply(core, SLOT_SCALAR_AFRESH);
  subtract(core, SLOT_Y);
  require_multiple(core, PUDICA_FAULT);
}

/* r = x(k * G) mod n, and s = (digest + r * d) / k mod n. */
static void emit_signature(struct pudica_core *core) {
  open_record(core, SEALING_KEY, PUDICA_BAD_KEY);
  compute_point(core);
  load(core, SLOT_X);
  multiply(core, SLOT_R_SQUARED);
  finish_signature_part(core, SLOT_R);
  load_numerator(core, SLOT_R, DIGEST);
  multiply(core, SLOT_SCALAR_INVERSE);
  finish_signature_part(core, SLOT_S);
  check_signature(core);
  load(core, SLOT_R);
  release(core, field(core, CORE_OFFSET(output), 0));
  load(core, SLOT_S);
  release(core, field(core, CORE_OFFSET(output), 1));
}

static void emit_new_key(struct pudica_core *core) {
  const uint32_t public_part = CORE_OFFSET(output) + HEADER_SIZE;

  compute_point(core);
  load(core, SLOT_X);
  release(core, field(core, public_part, 0));
  load(core, SLOT_Y);
  release(core, field(core, public_part, 1));
  load(core, SLOT_SCALAR);
  put(core, SEALING_OUTPUT, field(core, 0, 0));
  write_tag(core, SEALING_OUTPUT);
}

static const struct curve *accept_curve(struct pudica_core *core, struct request *request) {
  const struct curve *curve = request->type->parameters->constants;

  request->recipe.variables = SLOTS_USED;
  request->recipe.table = curve->tables->multiples[core->interpreter->layout];
  copy_bytes(core->numbers.constants, &curve->tables->numbers, sizeof(struct curve_numbers));
  return curve;
}

static enum pudica_status accept_digest(struct pudica_core *core, struct request *request) {
  const uint32_t size = accept_curve(core, request)->size;
  const size_t field_size = request->recipe.field_size;
  uint8_t *operand = core->numbers.operand;

  if (core->input_size != size) return PUDICA_BAD_REQUEST;
  request->result_size = 2 * size;
  clear_bytes(operand, 3 * field_size);
  copy_reversed(operand + (DIGEST * field_size), core->input, size);
  copy_reversed(operand + (DIGEST_TO_CHECK * field_size), core->input, size);
#ifdef PUDICA_TESTING
  if (pudica_test_hooks.nonce) {
    request->recipe.variant = GIVEN_NONCE;
    copy_reversed(operand + (NONCE_IF_GIVEN * field_size), pudica_test_hooks.nonce, size);
  }
#endif
  return PUDICA_OK;
}

/*
 * A nonce depends on the seed, the key (through its tag, which covers all of it) and the digest.
 * So a generator that repeats itself cannot give two different signatures one nonce.
 */
static void begin_nonce(struct pudica_core *core, const struct entropy *entropy) {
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

static void deliver_signature(struct pudica_core *core, uint8_t *output, uint32_t size) {
  copy_reversed(output, core->output, size / 2);
  copy_reversed(output + (size / 2), core->output + core->geometry.field_size, size / 2);
}

static const struct operation sign = {
    .number = PUDICA_ECDSA,
    .purpose = PUDICA_PURPOSE_SIGNING_KEY,
    .accept = accept_digest,
    .emit = emit_signature,
    .begin = begin_nonce,
    .deliver = deliver_signature,
};

static enum pudica_status accept_new_key(struct pudica_core *core, struct request *request) {
  if (core->input_size != 1) return PUDICA_BAD_REQUEST;
  accept_curve(core, request);
  request->result_size = pudica_record_layout_of(request->type->shape).size;
  return PUDICA_OK;
}

static const struct operation generate = {
    .number = PUDICA_GENERATE,
    .typed_by = BY_INPUT,
    .accept = accept_new_key,
    .emit = emit_new_key,
    .begin = pudica_begin_new_record,
};

static const struct operation *const operations[] = {&sign, &generate, NULL};

const struct algorithm pudica_ecdsa = {.prepare = pudica_curve_prepare, .operations = operations};
