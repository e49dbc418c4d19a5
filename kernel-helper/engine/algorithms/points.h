/* SPDX-License-Identifier: MIT */
/*
 * What signatures on curves share: a derived scalar, and its multiple of the generator.
 *
 * A job that has several columns gives each its share of the scalar's digits, and then adds them
 * up.
 */
#ifndef PUDICA_ENGINE_ALGORITHMS_POINTS_H
#define PUDICA_ENGINE_ALGORITHMS_POINTS_H

#include "../machine/program.h"
#include "curve_tables.h"

/* The busiest come last, where an engine may hold them in registers. */
enum {
  SLOT_SCALAR_INVERSE = SLOT_FIRST_FREE, /* in Montgomery form; the scalar itself until then */
  SLOT_SCALAR_AFRESH,
  SLOT_SCALAR,
  SLOT_X, /* the running point, in Jacobian coordinates */
  SLOT_Y,
  SLOT_Z,
  SLOT_RISE, /* of the chord */
  SLOTS_USED,
  /* Once the point is complete, these take the place of what it needs no more. */
  SLOT_R = SLOT_Z,
  SLOT_S = SLOT_RISE,
};

#define CURVE_NUMBER(member) \
  (CORE_OFFSET(numbers.constants) + (uint32_t)offsetof(struct curve_numbers, member))

/* A = the curve's number at `offset`, in every column. */
static inline void load_curve_number(struct pudica_core *core, uint32_t offset) {
  load_public(core, span(offset, core->geometry.field_size));
}

void pudica_emit_enter_modulus(struct pudica_core *core, enum curve_modulus which);

/*
 * (X, Y, Z) = SLOT_SCALAR * G, for each job's scalar that SEALING_RANDOM draws. It leaves p as the
 * modulus.
 */
void pudica_emit_multiple(struct pudica_core *core, bool with_scalar_inverse);

/*
 * Z = 1 / Z, and p stays the modulus. If both calls ask for it, SLOT_SCALAR_INVERSE is then set
 * too.
 */
void pudica_emit_inverses(struct pudica_core *core, bool with_scalar_inverse);

/* `slot` = A * `slot`, out of Montgomery form. */
void pudica_emit_coordinate(struct pudica_core *core, uint32_t slot);

/*
 * Requires that SLOT_SCALAR is still the scalar that was derived. A fault in the additions leaves
 * the curve, but a changed digit does not. It leaves n as the modulus, and sets SLOT_SCALAR_AFRESH.
 */
void pudica_emit_check_scalar(struct pudica_core *core);

/* Releases the affine X and Y to two fields at `offset` in the core. */
void pudica_emit_release_point(struct pudica_core *core, uint32_t offset);

/* Makes the output a record of the point and its scalar. */
void pudica_emit_curve_key(struct pudica_core *core);

const struct curve *pudica_curve_of(const struct pudica_core *core);

/* The first field of core->numbers.operand has the digests by then. */
void pudica_begin_nonce(struct pudica_core *core, const struct entropy *entropy);

/* An operation's `accept`, or its common part. */
enum pudica_status pudica_accept_curve_key(struct pudica_core *core, struct request *request);
void pudica_accept_curve_signature(struct pudica_core *core, struct request *request);

#endif
