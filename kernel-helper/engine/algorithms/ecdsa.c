// SPDX-License-Identifier: MIT
/* ECDSA, and the making of its keys. */
#include "../machine/montgomery.h"
#include "points.h"
#include "records.h"

/* The fields of core->numbers.operand. The check has a copy of the digest to itself. */
enum operand { DIGEST, DIGEST_TO_CHECK };

/* The fields of core->output. */
enum { OUTPUT_R, OUTPUT_S };

/* Requires y^2 = (x^2 + a) * x + b. */
static void check_equation(struct pudica_core *core) {
  pudica_emit_enter_modulus(core, MODULO_P);
  load(core, SLOT_X);
  multiply(core, SLOT_R_SQUARED);
  store(core, SLOT_HELD_0);
  multiply(core, SLOT_X);
  store(core, SLOT_HELD_1);
  load_curve_number(core, CURVE_NUMBER(equation.a));
  add(core, SLOT_HELD_1);
  multiply(core, SLOT_HELD_0);
  store(core, SLOT_HELD_1);
  load_curve_number(core, CURVE_NUMBER(equation.b));
  add(core, SLOT_HELD_1);
  store(core, SLOT_HELD_1);
  load(core, SLOT_Y);
  multiply(core, SLOT_R_SQUARED);
  multiply(core, SLOT_Y);
  subtract(core, SLOT_HELD_1);
  require_multiple(core, PUDICA_FAULT);
}

/*
 * (X, Y) = SLOT_SCALAR * G, affine and checked, in every column. What follows is in the same step,
 * so no value lies in a checkpoint between its check and its release.
 */
static void compute_point(struct pudica_core *core, bool with_scalar_inverse) {
  pudica_emit_multiple(core, with_scalar_inverse);
  pudica_emit_inverses(core, with_scalar_inverse);
  cut_no_more(core);
  load(core, SLOT_Z);
  square(core);
  store(core, SLOT_HELD_0);
  pudica_emit_coordinate(core, SLOT_X);
  load(core, SLOT_HELD_0);
  multiply(core, SLOT_Z);
  pudica_emit_coordinate(core, SLOT_Y);
  check_equation(core);
  pudica_emit_check_scalar(core);
}

/* A = the Montgomery form of digest + r * d, where slot `r` holds r or x. */
static void load_numerator(struct pudica_core *core, uint32_t r, enum operand digest) {
  pudica_emit_fetch_keys(core);
  multiply(core, SLOT_R_SQUARED);
  store(core, SLOT_HELD_0);
  load(core, r);
  multiply(core, SLOT_R_SQUARED);
  multiply(core, SLOT_HELD_0);
  store(core, SLOT_HELD_0);
  load_public(core, field(core, CORE_OFFSET(numbers.operand), digest));
  multiply(core, SLOT_R_SQUARED);
  add(core, SLOT_HELD_0);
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
  pudica_emit_open_keys(core, PUDICA_FAULT);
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
  pudica_emit_open_keys(core, PUDICA_BAD_KEY);
  compute_point(core, true);
  load(core, SLOT_X);
  multiply(core, SLOT_R_SQUARED);
  finish_signature_part(core, SLOT_R);
  load_numerator(core, SLOT_R, DIGEST);
  multiply(core, SLOT_SCALAR_INVERSE);
  finish_signature_part(core, SLOT_S);
  check_signature(core);
  pudica_emit_release_each(core, SLOT_R, CORE_OFFSET(output), OUTPUT_R);
  pudica_emit_release_each(core, SLOT_S, CORE_OFFSET(output), OUTPUT_S);
}

static enum pudica_status accept_digest(struct pudica_core *core, struct request *request) {
  pudica_accept_curve_signature(core, request);
  return 2 * core->input_size == request->result_size ? PUDICA_OK : PUDICA_BAD_REQUEST;
}

static void begin_signature(struct pudica_core *core, const struct entropy *entropy) {
  clear_bytes(core->numbers.operand, sizeof(core->numbers.operand));
  for (uint32_t job = 0; job < core->geometry.jobs; job++) {
    for (uint32_t copy = DIGEST; copy <= DIGEST_TO_CHECK; copy++)
      copy_reversed(core->numbers.operand + place_of(core, copy, job), input_of(core, job),
                    core->input_size);
  }
  pudica_begin_nonce(core, entropy);
}

/* Anyone can turn s into n - s, so choosing between them needs no step. */
static void deliver_signature(struct pudica_core *core, uint32_t job, uint8_t *output,
                              uint32_t size) {
  const struct curve *curve = pudica_curve_of(core);
  const uint32_t field_size = core->geometry.field_size;
  const uint8_t *s = core->output + place_of(core, OUTPUT_S, job);
  uint64_t other[CURVE_LIMBS_MAX];

  subtract_limbs(other, curve->n, (const uint64_t *)s, field_size / 8);
  if (curve->low_s && compare_numbers(other, s, field_size) < 0) s = (const uint8_t *)other;
  copy_reversed(output, core->output + place_of(core, OUTPUT_R, job), size / 2);
  copy_reversed(output + (size / 2), s, size / 2);
}

static const struct operation sign = {
    .number = PUDICA_ECDSA,
    .purpose = PUDICA_PURPOSE_SIGNING_KEY,
    .groups = true,
    .accept = accept_digest,
    .emit = emit_signature,
    .begin = begin_signature,
    .deliver = deliver_signature,
};

static void emit_new_key(struct pudica_core *core) {
  compute_point(core, false);
  pudica_emit_curve_key(core);
}

static const struct operation generate = {
    .number = PUDICA_GENERATE,
    .typed_by = BY_INPUT,
    .accept = pudica_accept_curve_key,
    .emit = emit_new_key,
    .begin = pudica_begin_new_record,
};

static const struct operation *const operations[] = {&sign, &generate, NULL};

const struct algorithm pudica_ecdsa = {.prepare = pudica_curve_prepare, .operations = operations};
