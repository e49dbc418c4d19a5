// SPDX-License-Identifier: MIT
/*
 * RSA with the Chinese remainder theorem, and the opening of envelopes with it.
 *
 * A wide machine works modulo p in column 0 and modulo q in column 1. A narrow one takes two
 * passes.
 */
#include "../machine/bytes.h"
#include "../machine/interpreter.h"
#include "../machine/program.h"
#include "envelope.h"
#include "primes.h"
#include "records.h"
#include "rsa_known_key.h"
#include "rsa_search.h"

enum {
  SLOT_MESSAGE = SLOT_FIRST_FREE,
  SLOT_BASE,
  SLOT_EXPONENT,
  SLOT_LOW,  /* the result mod p, then the low half of the whole result */
  SLOT_HIGH, /* the result mod q, then the high half */
  SLOTS_USED,
};

_Static_assert(SLOTS_USED <= WIDEST_VARIABLES, "the arena holds these");

#define COLUMN_OF_Q 0x02
#define KEM_OFFSET ((uint32_t)sizeof(struct pudica_envelope_header))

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
  pudica_emit(core, OP_PUBLIC_POWER, SLOT_BASE, CORE_OFFSET(numbers.constants),
              core->program.recipe.exponent_bits - 1);
}

/* A = A^(d-1), with d the private exponent for this prime. */
static void raise_to_d_minus_one(struct pudica_core *core, uint32_t pass) {
  store(core, SLOT_BASE);
  power_of_two(core, 0);
  store(core, SLOT_EXPONENT);
  fetch_for_prime(core, PUDICA_RSA_DP, pass);
  subtract(core, SLOT_EXPONENT);
  store(core, SLOT_EXPONENT);
  pudica_emit_secret_power(core, SLOT_BASE, SLOT_EXPONENT);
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
  require_no_multiple(core, STEP_AGAIN);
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

/* A = the Montgomery form of s modulo the prime. */
static void load_result(struct pudica_core *core) {
  pudica_emit_reduce_wide(core, loader(OP_LOAD, SLOT_LOW, 0), loader(OP_LOAD, SLOT_HIGH, 0));
}

/*
 * Requires s^e = m modulo the prime; both primes together make that modulo n. It starts again from
 * the sealed key and the input, so that no one fault can spoil the result and the check alike.
 */
static void check_result(struct pudica_core *core, uint32_t pass) {
  enter_prime(core, pass);
  load_result(core);
  raise_to_e_minus_one(core);
  multiply(core, SLOT_BASE);
  subtract(core, SLOT_MESSAGE);
  require_multiple(core, PUDICA_FAULT);
}

/*
 * Requires that the result is still the one that passed, whose residue is in SLOT_BASE. The check
 * can take many steps, and what follows is in this one: a flipped bit of a slot's counter would
 * otherwise release the pad of another slot.
 */
static void check_result_unchanged(struct pudica_core *core) {
  cut_no_more(core);
  load_result(core);
  subtract(core, SLOT_BASE);
  require_multiple(core, PUDICA_FAULT);
}

/* Leaves m^d mod n, checked, in SLOT_LOW and SLOT_HIGH. */
static void emit_private_power(struct pudica_core *core) {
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
  check_result_unchanged(core);
}

static const uint8_t *modulus_of_key(const struct pudica_core *core) {
  return core->key + HEADER_SIZE;
}

/* Puts e - 1 among the constants, and clears the operand. */
static bool accept_exponent(struct pudica_core *core, struct recipe *recipe) {
  const uint32_t size = 2 * recipe->field_size;
  const uint8_t *exponent = modulus_of_key(core) + size;

  recipe->variables = SLOTS_USED;
  /* Longer digits save a few percent, but a transaction has no room for their table. */
  if (!core->settings.transactions) recipe->digit_bits = LONGEST_POWER_DIGIT;
  recipe->exponent_bits = bit_length(exponent, size);
  if (recipe->exponent_bits < 2 || !(exponent[0] & 1)) return false;
  copy_bytes(core->numbers.constants, exponent, size);
  core->numbers.constants[0]--;
  clear_bytes(core->numbers.operand, size);
  return true;
}

static bool operand_is_below_modulus(const struct pudica_core *core, const struct recipe *recipe) {
  return compare_numbers(core->numbers.operand, modulus_of_key(core), 2 * recipe->field_size) < 0;
}

static enum pudica_status accept_power(struct pudica_core *core, struct request *request) {
  struct recipe *recipe = &request->recipe;

  if (!accept_exponent(core, recipe)) return PUDICA_BAD_KEY;
  request->result_size = (bit_length(modulus_of_key(core), 2 * recipe->field_size) + 7) / 8;
  if (core->input_size != request->result_size) return PUDICA_BAD_REQUEST;
  copy_reversed(core->numbers.operand, core->input, core->input_size);
  return operand_is_below_modulus(core, recipe) ? PUDICA_OK : PUDICA_BAD_REQUEST;
}

static void emit_power(struct pudica_core *core) {
  emit_private_power(core);
  for (uint32_t half = 0; half < 2; half++) {
    load(core, SLOT_LOW + half);
    release(core, field(core, CORE_OFFSET(output), half));
  }
}

static void deliver_power(struct pudica_core *core, uint32_t job, uint8_t *output, uint32_t size) {
  (void)job;
  copy_reversed(output, core->output, size);
}

static const struct operation private_power = {
    .number = PUDICA_RSA,
    .purpose = PUDICA_PURPOSE_SIGNING_KEY,
    .accept = accept_power,
    .emit = emit_power,
    .deliver = deliver_power,
};

static enum pudica_status accept_envelope(struct pudica_core *core, struct request *request) {
  const struct pudica_envelope_header *header = (const void *)core->input;
  const uint32_t skip = KEM_OFFSET + PUDICA_KEM_SIZE;

  if (core->input_size < skip || compare_numbers(header->magic, PUDICA_ENVELOPE_MAGIC, 4) ||
      header->version != PUDICA_ENVELOPE_VERSION ||
      !is_zero(header->reserved, sizeof(header->reserved)) ||
      pudica_accept_carried(core, request, skip, PUDICA_PURPOSE_SIGNING_KEY, ENVELOPE_EPOCH) !=
          PUDICA_OK)
    return PUDICA_BAD_ENVELOPE;
  if (!accept_exponent(core, &request->recipe)) return PUDICA_BAD_KEY;
  copy_bytes(core->numbers.operand, core->input + KEM_OFFSET, PUDICA_KEM_SIZE);
  return operand_is_below_modulus(core, &request->recipe) ? PUDICA_OK : PUDICA_BAD_ENVELOPE;
}

static void emit_unwrap(struct pudica_core *core) {
  emit_private_power(core);
  take_transport_key(core, SLOT_LOW);
  pudica_emit_carry_over(core, PUDICA_BAD_ENVELOPE);
}

static void begin_unwrap(struct pudica_core *core, const struct entropy *entropy) {
  pudica_begin_carried_record(core, entropy, core->master.epoch);
}

static const struct operation unwrap = {
    .number = PUDICA_UNWRAP,
    .purpose = PUDICA_PURPOSE_IMPORT_KEY,
    .accept = accept_envelope,
    .emit = emit_unwrap,
    .begin = begin_unwrap,
};

static const struct operation *const operations[] = {&private_power, &unwrap, &pudica_rsa_search,
                                                     NULL};

const struct algorithm pudica_rsa = {.prepare = pudica_primes_prepare, .operations = operations};

const struct parameters pudica_rsa_2048 = {
    .known_answers = {{.name = "RSA-2048",
                       .operation = PUDICA_RSA,
                       .input_size = 256,
                       .folded = "\x3c\x2b\x56\xd0\x3b\xd3\x82\x7a\xf9\x58\x9e\x36\x70\xe0\xbe\x6a",
                       .key = self_test_rsa_record,
                       .key_size = sizeof(self_test_rsa_record)}},
};

/* These sizes have no self-test of their own. */
const struct parameters pudica_rsa_longer = {.constants = NULL};
