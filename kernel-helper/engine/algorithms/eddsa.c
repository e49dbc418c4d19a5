// SPDX-License-Identifier: MIT
/*
 * Ed25519 in the three schemes of RFC 8032, and the making of its keys.
 *
 * The nonce is derived as ECDSA's is, so SHA-512 sees nothing secret. The first act of a signature
 * releases R; the challenge is hashed from that, and the second act makes S. The job's caller never
 * supplies a challenge: two for one nonce would give away the key.
 */
#include "../machine/sha512.h"
#include "points.h"
#include "records.h"

#define POINT_SIZE PUDICA_SHAPE_ED25519_FIELD_SIZE

/* The fields of core->numbers.operand in the second act. Each takes two. */
enum challenge { CHALLENGE = 0, CHALLENGE_TO_CHECK = 2 };

/* The fields of core->output. */
enum { OUTPUT_X, OUTPUT_Y, OUTPUT_S };

/* A job's input begins with these two bytes, as the RFC's prefix ends with them. */
struct scheme {
  uint8_t prehashed;
  uint8_t context_size;
};

static void load_coefficient(struct pudica_core *core, uint32_t offset) {
  load_public(core, field(core, offset, 0));
  multiply(core, SLOT_R_SQUARED);
}

/*
 * From Jacobian coordinates to the Edwards point (X / Z, Y / Z). With U = X - shift * Z^2:
 *
 *   X = scale * U * Z * (U + Z^2)     Y = (U - Z^2) * Y     Z = (U + Z^2) * Y
 */
static void move_to_edwards_curve(struct pudica_core *core) {
  load(core, SLOT_Z);
  square(core);
  store(core, SLOT_RUN);
  load_coefficient(core, CURVE_NUMBER(equation.shift));
  multiply(core, SLOT_RUN);
  store(core, SLOT_SCRATCH);
  load(core, SLOT_X);
  subtract(core, SLOT_SCRATCH);
  store(core, SLOT_SCRATCH);
  add(core, SLOT_RUN);
  store(core, SLOT_RISE);
  load_coefficient(core, CURVE_NUMBER(equation.scale));
  multiply(core, SLOT_SCRATCH);
  multiply(core, SLOT_Z);
  multiply(core, SLOT_RISE);
  store(core, SLOT_X);
  load(core, SLOT_RISE);
  multiply(core, SLOT_Y);
  store(core, SLOT_Z);
  load(core, SLOT_SCRATCH);
  subtract(core, SLOT_RUN);
  multiply(core, SLOT_Y);
  store(core, SLOT_Y);
}

/* Requires y^2 - x^2 - 1 = d * x^2 * y^2. */
static void check_equation(struct pudica_core *core) {
  pudica_emit_enter_modulus(core, MODULO_P);
  load(core, SLOT_X);
  multiply(core, SLOT_R_SQUARED);
  square(core);
  store(core, SLOT_RUN);
  load(core, SLOT_Y);
  multiply(core, SLOT_R_SQUARED);
  square(core);
  store(core, SLOT_RISE);
  load_coefficient(core, CURVE_NUMBER(equation.d));
  multiply(core, SLOT_RUN);
  multiply(core, SLOT_RISE);
  store(core, SLOT_SCRATCH);
  load_montgomery_one(core);
  add(core, SLOT_SCRATCH);
  add(core, SLOT_RUN);
  subtract(core, SLOT_RISE);
  require_multiple(core, PUDICA_FAULT);
}

/* (X, Y) = SLOT_SCALAR * B, affine and checked. What follows in this act is in the same step. */
static void compute_point(struct pudica_core *core) {
  pudica_emit_multiple(core, false);
  move_to_edwards_curve(core);
  pudica_emit_inverses(core, false);
  cut_no_more(core);
  for (uint32_t slot = SLOT_X; slot <= SLOT_Y; slot++) {
    load(core, SLOT_INVERSE);
    pudica_emit_coordinate(core, slot);
  }
  check_equation(core);
  pudica_emit_check_scalar(core);
}

/* A = the Montgomery form of nonce + challenge * the key's scalar. */
static void load_response(struct pudica_core *core, enum challenge challenge) {
  const uint32_t operand = CORE_OFFSET(numbers.operand);

  pudica_emit_reduce_wide(core, loader(OP_PUBLIC, 0, field(core, operand, challenge)),
                          loader(OP_PUBLIC, 0, field(core, operand, challenge + 1)));
  store(core, SLOT_SCRATCH);
  fetch(core, SEALING_KEY, field(core, 0, 0));
  multiply(core, SLOT_R_SQUARED);
  multiply(core, SLOT_SCRATCH);
  add(core, SLOT_SCALAR_AFRESH);
}

/* Requires that what was hashed is the coordinate that was checked. */
static void check_released(struct pudica_core *core, uint32_t slot, uint32_t index) {
  load(core, slot);
  multiply(core, SLOT_R_SQUARED);
  store(core, SLOT_SCRATCH);
  load_public(core, field(core, CORE_OFFSET(output), index));
  multiply(core, SLOT_R_SQUARED);
  subtract(core, SLOT_SCRATCH);
  require_multiple(core, PUDICA_FAULT);
}

/* Requires S to come out the same from a record, a nonce and a challenge that are all had afresh.
 */
static void check_response(struct pudica_core *core) {
  pudica_emit_check_scalar(core);
  open_record(core, SEALING_KEY, PUDICA_FAULT);
  check_released(core, SLOT_X, OUTPUT_X);
  check_released(core, SLOT_Y, OUTPUT_Y);
  load_response(core, CHALLENGE_TO_CHECK);
  pudica_emit_leave_montgomery(core);
  subtract(core, SLOT_S);
  require_multiple(core, PUDICA_FAULT);
}

static void emit_signature(struct pudica_core *core) {
  open_record(core, SEALING_KEY, PUDICA_BAD_KEY);
  compute_point(core);
  pudica_emit_release_point(core, CORE_OFFSET(output));

  begin_act(core);
  cut_no_more(core);
  load_response(core, CHALLENGE);
  pudica_emit_leave_montgomery(core);
  store(core, SLOT_S);
  check_response(core);
  load(core, SLOT_S);
  release(core, field(core, CORE_OFFSET(output), OUTPUT_S));
}

static void encode_point(uint8_t encoded[POINT_SIZE], const uint8_t *x_and_y) {
  copy_bytes(encoded, x_and_y + POINT_SIZE, POINT_SIZE);
  encoded[POINT_SIZE - 1] |= (uint8_t)(x_and_y[0] << 7);
}

/* The size of the scheme and its context, or 0 if the input has none that the RFC allows. */
static uint32_t heading_size(const struct request *request, struct scheme *scheme) {
  uint32_t size = sizeof(*scheme);

  if (request->message_size < size) return 0;
  copy_bytes(scheme, request->message, size);
  size += scheme->context_size;
  if (scheme->prehashed > 1 || request->message_size < size) return 0;
  return !scheme->prehashed || request->message_size == size + SHA512_SIZE ? size : 0;
}

static enum pudica_status accept_message(struct pudica_core *core, struct request *request) {
  struct scheme scheme;

  pudica_accept_curve_signature(core, request);
  copy_bytes(core->numbers.operand, core->input, POINT_SIZE); /* the digest, for the nonce */
  return heading_size(request, &scheme) ? PUDICA_OK : PUDICA_BAD_REQUEST;
}

static bool hash_challenge(struct pudica_core *core, const struct request *request,
                           enum challenge which) {
  static const char domain[] = "SigEd25519 no Ed25519 collisions";
  uint8_t points[2 * POINT_SIZE];
  struct scheme scheme;
  const uint32_t heading = heading_size(request, &scheme);
  struct sha512 hash;

  if (!heading) return false;
  encode_point(points, core->output);
  encode_point(points + POINT_SIZE, core->key + HEADER_SIZE);
  pudica_sha512_begin(&hash);
  if (scheme.prehashed || scheme.context_size) {
    pudica_sha512_add(&hash, domain, sizeof(domain) - 1);
    pudica_sha512_add(&hash, request->message, heading);
  }
  pudica_sha512_add(&hash, points, sizeof(points));
  pudica_sha512_add(&hash, request->message + heading, request->message_size - heading);
  pudica_sha512_end(&hash, core->numbers.operand + ((size_t)which * POINT_SIZE));
  return true;
}

/* The nonce belongs to the message as it first was, so that must not have changed since. */
static bool hash_challenges(struct pudica_core *core, const struct request *request) {
  uint8_t again[SHA512_SIZE];

  if (!hash_challenge(core, request, CHALLENGE) ||
      !hash_challenge(core, request, CHALLENGE_TO_CHECK))
    return false;
  sha512_of(request->message, request->message_size, again);
  return !compare_numbers(again, core->input, SHA512_SIZE);
}

static void deliver_signature(struct pudica_core *core, uint8_t *output, uint32_t size) {
  encode_point(output, core->output);
  copy_bytes(output + POINT_SIZE, core->output + ((size_t)OUTPUT_S * POINT_SIZE),
             size - POINT_SIZE);
}

static const struct operation sign = {
    .number = PUDICA_EDDSA,
    .purpose = PUDICA_PURPOSE_SIGNING_KEY,
    .takes_message = true,
    .accept = accept_message,
    .emit = emit_signature,
    .begin = pudica_begin_nonce,
    .between_acts = hash_challenges,
    .deliver = deliver_signature,
};

/* The scalar is uniform below the order. There is no seed, as a signature needs none. */
static void emit_new_key(struct pudica_core *core) {
  compute_point(core);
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

const struct algorithm pudica_eddsa = {.prepare = pudica_curve_prepare, .operations = operations};
