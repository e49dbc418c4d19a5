// SPDX-License-Identifier: MIT
/*
 * The program for RSA with the Chinese remainder theorem.
 *
 * A wide machine works modulo p in column 0 and modulo q in column 1. A narrow one takes two
 * passes.
 */
#include "program.h"

enum {
  SLOT_MESSAGE = SLOT_FIRST_FREE,
  SLOT_BASE,
  SLOT_EXPONENT,
  SLOT_LOW,  /* the result mod p, then the low half of the whole result */
  SLOT_HIGH, /* the result mod q, then the high half */
  SLOTS_USED,
};

_Static_assert(SLOTS_USED == RSA_VARIABLES, "the arena is sized for these");

#define COLUMN_OF_Q 0x02

/* `of_p` is a field whose counterpart for q follows it. */
static void fetch_for_prime(struct pudica_core *core, enum pudica_rsa_field of_p, uint32_t pass) {
  if (is_wide(core)) {
    fetch(core, SEALING_KEY, field(core, 0, of_p + 1));
    store(core, SLOT_SCRATCH);
  }
  fetch(core, SEALING_KEY, field(core, 0, of_p + pass));
  if (is_wide(core)) merge(core, SLOT_SCRATCH, COLUMN_OF_Q);
}

/* Sets the modulus and its constants, and SLOT_MESSAGE = m. */
static void enter_prime(struct pudica_core *core, uint32_t pass) {
  const uint32_t message = CORE_OFFSET(numbers.operand);

  fetch_for_prime(core, PUDICA_RSA_P, pass);
  set_modulus(core);
  fetch_for_prime(core, PUDICA_RSA_HP, pass);
  pudica_emit_montgomery_constants(core);
  pudica_emit_reduce_wide(core, loader(OP_PUBLIC, 0, field(core, message, 0)),
                          loader(OP_PUBLIC, 0, field(core, message, 1)));
  store(core, SLOT_MESSAGE);
}

/* SLOT_BASE = A, and A = A^(e-1). */
static void raise_to_e_minus_one(struct pudica_core *core) {
  store(core, SLOT_BASE);
  pudica_emit(core, OP_PUBLIC_POWER, SLOT_BASE, CORE_OFFSET(numbers.exponent),
              core->program.recipe.exponent_bits - 1);
}

/* A = A^(d-1), with d the private exponent for this prime. */
static void raise_to_d_minus_one(struct pudica_core *core, uint32_t pass) {
  store(core, SLOT_BASE);
  store(core, SLOT_POWERS + 1);
  for (uint32_t power = 2; power < DIGIT_VALUES; power++) {
    multiply(core, SLOT_BASE);
    store(core, SLOT_POWERS + power);
  }
  power_of_two(core, 0);
  store(core, SLOT_EXPONENT);
  fetch_for_prime(core, PUDICA_RSA_DP, pass);
  subtract(core, SLOT_EXPONENT);
  store(core, SLOT_EXPONENT);
  load_montgomery_one(core);
  store(core, SLOT_POWERS);
  pudica_emit(core, OP_SECRET_POWER, SLOT_EXPONENT, 0, 8 * core->geometry.field_size / DIGIT_BITS);
}

/*
 * A = m^d modulo the prime, blinded with a fresh r:
 *
 *   m^d = (m * r^e)^(d-1) * m * r^(e-1)
 *
 * This form needs no inverse of r, so there is no blinding state to keep between signatures.
 */
static void blinded_power(struct pudica_core *core, uint32_t pass) {
  fetch(core, SEALING_RANDOM, field(core, 0, 0));
  multiply(core, SLOT_R_SQUARED);
  reduce(core);
  require_nonzero(core, STEP_UNLUCKY);
  raise_to_e_minus_one(core);
  multiply(core, SLOT_MESSAGE);
  store(core, SLOT_MESSAGE);
  multiply(core, SLOT_BASE);
  raise_to_d_minus_one(core, pass);
  multiply(core, SLOT_MESSAGE);
  pudica_emit_leave_montgomery(core);
}

/* Garner's formula, with M = p: s = sq + q * ((sp - sq) / q mod p). */
static void join_halves(struct pudica_core *core) {
  load(core, SLOT_HIGH);
  multiply(core, SLOT_R_SQUARED);
  store(core, SLOT_SCRATCH);
  load(core, SLOT_LOW);
  multiply(core, SLOT_R_SQUARED);
  subtract(core, SLOT_SCRATCH);
  store(core, SLOT_SCRATCH);
  fetch(core, SEALING_KEY, field(core, 0, PUDICA_RSA_QINV));
  multiply(core, SLOT_SCRATCH);
  reduce(core);
  spread_column(core, 0);
  store(core, SLOT_LOW);
  fetch(core, SEALING_KEY, field(core, 0, PUDICA_RSA_Q));
  recombine(core, SLOT_LOW);
}

/*
 * Requires s^e = m modulo the prime; both primes together make that modulo n. It starts again from
 * the sealed key and the input, so that no one fault can spoil the result and the check alike.
 */
static void check_result(struct pudica_core *core, uint32_t pass) {
  enter_prime(core, pass);
  pudica_emit_reduce_wide(core, loader(OP_LOAD, SLOT_LOW, 0), loader(OP_LOAD, SLOT_HIGH, 0));
  raise_to_e_minus_one(core);
  multiply(core, SLOT_BASE);
  subtract(core, SLOT_MESSAGE);
  reduce(core);
  require_zero(core, PUDICA_FAULT);
}

uint32_t pudica_emit_rsa(struct pudica_core *core) {
  const uint32_t passes = is_wide(core) ? 1 : 2;

  open_record(core, SEALING_KEY, PUDICA_BAD_KEY);
  /* q comes first, so that p is still the modulus for joining. */
  for (uint32_t pass = passes; pass-- > 0;) {
    enter_prime(core, pass);
    blinded_power(core, pass);
    store(core, SLOT_LOW + pass);
  }
  if (is_wide(core)) {
    spread_column(core, 1);
    store(core, SLOT_HIGH);
  }
  join_halves(core);
  for (uint32_t pass = 0; pass < passes; pass++) check_result(core, pass);
  return SLOT_LOW;
}
