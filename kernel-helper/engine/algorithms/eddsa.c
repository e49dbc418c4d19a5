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
  load_curve_number(core, offset);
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
  store(core, SLOT_HELD_0);
  load_coefficient(core, CURVE_NUMBER(equation.shift));
  multiply(core, SLOT_HELD_0);
  store(core, SLOT_HELD_1);
  load(core, SLOT_X);
  subtract(core, SLOT_HELD_1);
  store(core, SLOT_HELD_1);
  add(core, SLOT_HELD_0);
  store(core, SLOT_RISE);
  load_coefficient(core, CURVE_NUMBER(equation.scale));
  multiply(core, SLOT_HELD_1);
  multiply(core, SLOT_Z);
  multiply(core, SLOT_RISE);
  store(core, SLOT_X);
  load(core, SLOT_RISE);
  multiply(core, SLOT_Y);
  store(core, SLOT_Z);
  load(core, SLOT_HELD_1);
  subtract(core, SLOT_HELD_0);
  multiply(core, SLOT_Y);
  store(core, SLOT_Y);
}

/* Requires y^2 - x^2 - 1 = d * x^2 * y^2. */
static void check_equation(struct pudica_core *core) {
  pudica_emit_enter_modulus(core, MODULO_P);
  load(core, SLOT_X);
  multiply(core, SLOT_R_SQUARED);
  square(core);
  store(core, SLOT_HELD_0);
  load(core, SLOT_Y);
  multiply(core, SLOT_R_SQUARED);
  square(core);
  store(core, SLOT_RISE);
  load_coefficient(core, CURVE_NUMBER(equation.d));
  multiply(core, SLOT_HELD_0);
  multiply(core, SLOT_RISE);
  store(core, SLOT_HELD_1);
  load_montgomery_one(core);
  add(core, SLOT_HELD_1);
  add(core, SLOT_HELD_0);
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
    load(core, SLOT_Z);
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
  store(core, SLOT_HELD_0);
  pudica_emit_fetch_keys(core);
  multiply(core, SLOT_R_SQUARED);
  multiply(core, SLOT_HELD_0);
  add(core, SLOT_SCALAR_AFRESH);
}

/* Requires that what was hashed is the coordinate that was checked. */
static void check_released(struct pudica_core *core, uint32_t slot, uint32_t index) {
  load(core, slot);
  multiply(core, SLOT_R_SQUARED);
  store(core, SLOT_HELD_1);
  load_public(core, field(core, CORE_OFFSET(output), index));
  multiply(core, SLOT_R_SQUARED);
  subtract(core, SLOT_HELD_1);
  require_multiple(core, PUDICA_FAULT);
}

/* Both ways to S go through the Montgomery constants, so those must be right: R^2 / R / R = 1. */
static void check_constants(struct pudica_core *core) {
  power_of_two(core, 0);
  store(core, SLOT_HELD_1);
  multiply(core, SLOT_R_SQUARED);
  multiply(core, SLOT_HELD_1);
  subtract(core, SLOT_HELD_1);
  require_multiple(core, PUDICA_FAULT);
}

/* Requires S to come out the same from a record, a nonce and a challenge all had afresh. */
static void check_response(struct pudica_core *core) {
  pudica_emit_check_scalar(core);
  check_constants(core);
  pudica_emit_open_keys(core, PUDICA_FAULT);
  check_released(core, SLOT_X, OUTPUT_X);
  check_released(core, SLOT_Y, OUTPUT_Y);
  load_response(core, CHALLENGE_TO_CHECK);
  pudica_emit_leave_montgomery(core);
  subtract(core, SLOT_S);
  require_multiple(core, PUDICA_FAULT);
}

static void emit_signature(struct pudica_core *core) {
  pudica_emit_open_keys(core, PUDICA_BAD_KEY);
  compute_point(core);
  pudica_emit_release_point(core, CORE_OFFSET(output));

  begin_act(core);
  cut_no_more(core);
  load_response(core, CHALLENGE);
  pudica_emit_leave_montgomery(core);
  store(core, SLOT_S);
  check_response(core);
  pudica_emit_release_each(core, SLOT_S, CORE_OFFSET(output), OUTPUT_S);
}

static void encode_point(uint8_t encoded[POINT_SIZE], const uint8_t *x, const uint8_t *y) {
  copy_bytes(encoded, y, POINT_SIZE);
  encoded[POINT_SIZE - 1] |= (uint8_t)(x[0] << 7);
}

static void encode_released_point(const struct pudica_core *core, uint32_t job,
                                  uint8_t encoded[POINT_SIZE]) {
  encode_point(encoded, core->output + place_of(core, OUTPUT_X, job),
               core->output + place_of(core, OUTPUT_Y, job));
}

/* The size of the scheme and its context, or 0 if the input has none that the RFC allows. */
static uint32_t heading_size(struct message message, struct scheme *scheme) {
  uint32_t size = sizeof(*scheme);

  if (message.size < size) return 0;
  *scheme = (struct scheme){message.bytes[0], message.bytes[1]};
  size += scheme->context_size;
  if (scheme->prehashed > 1 || message.size < size) return 0;
  return !scheme->prehashed || message.size == size + SHA512_SIZE ? size : 0;
}

static enum pudica_status accept_message(struct pudica_core *core, struct request *request) {
  struct scheme scheme;

  pudica_accept_curve_signature(core, request);
  return heading_size(request->messages[request->recipe.jobs - 1], &scheme) ? PUDICA_OK
                                                                            : PUDICA_BAD_REQUEST;
}

static void begin_signature(struct pudica_core *core, const struct entropy *entropy) {
  copy_bytes(core->numbers.operand, core->input, POINT_SIZE);
  pudica_begin_nonce(core, entropy);
}

static bool hash_challenge(struct pudica_core *core, struct message message, uint32_t job,
                           enum challenge which) {
  static const char domain[] = "SigEd25519 no Ed25519 collisions";
  const uint8_t *public_key = key_of(core, job) + HEADER_SIZE;
  uint8_t bytes[SHA512_SIZE]; /* the two points, and then the challenge */
  struct scheme scheme;
  const uint32_t heading = heading_size(message, &scheme);
  struct sha512 hash;

  if (!heading) return false;
  encode_released_point(core, job, bytes);
  encode_point(bytes + POINT_SIZE, public_key, public_key + POINT_SIZE);
  pudica_sha512_begin(&hash);
  if (scheme.prehashed || scheme.context_size) {
    pudica_sha512_add(&hash, domain, sizeof(domain) - 1);
    pudica_sha512_add(&hash, message.bytes, heading);
  }
  pudica_sha512_add(&hash, bytes, sizeof(bytes));
  pudica_sha512_add(&hash, message.bytes + heading, message.size - heading);
  pudica_sha512_end(&hash, bytes);
  for (size_t half = 0; half < 2; half++)
    copy_bytes(core->numbers.operand + place_of(core, which + half, job),
               bytes + (half * POINT_SIZE), POINT_SIZE);
  return true;
}

/* The nonce belongs to the message as it first was, so that must not have changed since. */
static bool hash_challenges(struct pudica_core *core, const struct request *request, uint32_t job) {
  const struct message message = request->messages[job];
  uint8_t again[SHA512_SIZE];

  if (!hash_challenge(core, message, job, CHALLENGE) ||
      !hash_challenge(core, message, job, CHALLENGE_TO_CHECK))
    return false;
  sha512_of(message.bytes, message.size, again);
  return !compare_numbers(again, input_of(core, job), SHA512_SIZE);
}

static void deliver_signature(struct pudica_core *core, uint32_t job, uint8_t *output,
                              uint32_t size) {
  encode_released_point(core, job, output);
  copy_bytes(output + POINT_SIZE, core->output + place_of(core, OUTPUT_S, job), size - POINT_SIZE);
}

static const struct operation sign = {
    .number = PUDICA_EDDSA,
    .purpose = PUDICA_PURPOSE_SIGNING_KEY,
    .takes_message = true,
    .groups = true,
    .accept = accept_message,
    .emit = emit_signature,
    .begin = begin_signature,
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
