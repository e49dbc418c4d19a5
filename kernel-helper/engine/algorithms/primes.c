// SPDX-License-Identifier: MIT
#include "primes.h"

#include "../machine/bytes.h"
#include "../machine/montgomery.h"
#include "../machine/program.h"

enum {
  SLOT_BASE = SLOT_FIRST_FREE,
  SLOT_EXPONENT,
  SLOT_KEPT,
  SLOT_LOW, /* shifting overwrites these two, and so does making a candidate */
  SLOT_HIGH,
  SLOTS_USED,
};

_Static_assert(SLOTS_USED <= WIDEST_VARIABLES, "the arena holds these");

/* e = 2^16 + 1, a prime. */
#define EXPONENT_SHIFT 16

/*
 * The machine has no division, so the sieve divides by many small primes at once: those r for which
 * r - 1 divides this order. A number to that power is 1 modulo their product if and only if none of
 * them divides it.
 */
#define SIEVE_ORDER (64ULL * 81 * 25 * 7 * 11 * 13 * 17 * 19 * 23)
#define SIEVE_ORDER_BITS (64 - __builtin_clzll(SIEVE_ORDER))
#define SIEVE_LIMBS (PUDICA_SHAPE_RSA_2048_FIELD_SIZE / 8)

static uint64_t small_primes_product[SIEVE_LIMBS];

/* The fields of core->numbers.constants. The order is in the operand. */
enum constant { FIXED_BITS, SMALL_PRIMES, PUBLIC_EXPONENT };

static bool is_small_prime(uint32_t odd) {
  for (uint32_t divisor = 3; divisor * divisor <= odd; divisor += 2)
    if (odd % divisor == 0) return false;
  return true;
}

/* It takes as many primes as fit the shortest field. */
void pudica_primes_prepare(const struct key_type *type) {
  uint64_t longer[SIEVE_LIMBS];

  (void)type;
  clear_bytes(longer, sizeof(longer));
  longer[0] = 1;
  for (uint32_t odd = 3;; odd += 2) {
    if (SIEVE_ORDER % (odd - 1) || !is_small_prime(odd)) continue;
    copy_bytes(small_primes_product, longer, sizeof(longer));
    if (add_row(longer, small_primes_product, SIEVE_LIMBS, odd - 1)) return;
  }
}

static void write_exponent(uint8_t *zeros) { zeros[0] = zeros[EXPONENT_SHIFT / 8] = 1; }

void pudica_primes_accept(struct pudica_core *core, struct recipe *recipe) {
  const uint64_t order = SIEVE_ORDER;
  const size_t size = recipe->field_size;
  uint8_t *constants = core->numbers.constants;

  recipe->variables = SLOTS_USED;
  clear_bytes(constants, sizeof(core->numbers.constants));
  constants[FIXED_BITS * size] = 0x03;
  constants[(FIXED_BITS * size) + size - 1] = 0xc0;
  copy_bytes(constants + (SMALL_PRIMES * size), small_primes_product, sizeof(small_primes_product));
  write_exponent(constants + (PUBLIC_EXPONENT * size));
  copy_bytes(core->numbers.operand, &order, sizeof(order));
}

void pudica_primes_write_exponent(struct pudica_core *core) {
  const size_t size = 2 * (size_t)core->geometry.field_size;
  uint8_t *exponent = core->output + HEADER_SIZE + size;

  clear_bytes(exponent, size);
  write_exponent(exponent);
}

static uint32_t field_bits(const struct pudica_core *core) { return 8 * core->geometry.field_size; }

static void load_constant(struct pudica_core *core, enum constant which) {
  load_public(core, field(core, CORE_OFFSET(numbers.constants), which));
}

/* A = A / 2^bits, rounded down. */
static void shift_right(struct pudica_core *core, uint32_t bits) {
  store(core, SLOT_LOW);
  load_zero(core);
  store(core, SLOT_HIGH);
  power_of_two(core, field_bits(core) - bits);
  recombine(core, SLOT_LOW);
  load(core, SLOT_HIGH);
}

static void load_candidate(struct pudica_core *core, uint32_t sealing) {
  fetch(core, sealing, field(core, 0, 0));
  shift_right(core, 4);
  store(core, SLOT_LOW);
  load_constant(core, FIXED_BITS);
  store(core, SLOT_HIGH);
  power_of_two(core, 2);
  recombine(core, SLOT_LOW);
  load(core, SLOT_LOW);
}

static void double_it(struct pudica_core *core) {
  store(core, SLOT_SCRATCH);
  add(core, SLOT_SCRATCH);
}

/*
 * Makes a candidate the modulus, with its constants. Its top bit is below it, and doubling that
 * gives 2R, the Montgomery form of 2, whose power 2^(24F) the constants come from.
 */
static void enter_candidate(struct pudica_core *core, uint32_t sealing) {
  const uint32_t exponent = 3 * field_bits(core);

  load_candidate(core, sealing);
  set_modulus(core);
  power_of_two(core, field_bits(core) - 1);
  for (uint32_t i = 0; i < core->geometry.spare_bits + 2; i++) double_it(core);
  for (int bit = 30 - __builtin_clz(exponent); bit >= 0; bit--) {
    square(core);
    if (exponent >> bit & 1) double_it(core);
  }
  pudica_emit_leave_montgomery(core);
  pudica_emit_montgomery_constants(core);
}

/* Makes e the modulus, and A the Montgomery form of 1 - SLOT_BASE. 2^(24F) is 1 modulo e. */
static void one_minus_base_modulo_e(struct pudica_core *core) {
  load_constant(core, PUBLIC_EXPONENT);
  set_modulus(core);
  power_of_two(core, 0);
  pudica_emit_montgomery_constants(core);
  load(core, SLOT_BASE);
  multiply(core, SLOT_R_SQUARED);
  store(core, SLOT_SCRATCH);
  load_montgomery_one(core);
  subtract(core, SLOT_SCRATCH);
}

void pudica_emit_sieve(struct pudica_core *core) {
  load_candidate(core, SEALING_OF_P);
  store(core, SLOT_BASE);
  load_constant(core, SMALL_PRIMES);
  set_modulus(core);
  power_of_two(core, 0);
  store(core, SLOT_KEPT);
  /* A power of two changes no odd factor, so any number will do as its Montgomery form. */
  load(core, SLOT_BASE);
  multiply(core, SLOT_KEPT);
  store(core, SLOT_LOW);
  pudica_emit(core, OP_PUBLIC_POWER, SLOT_LOW, CORE_OFFSET(numbers.operand), SIEVE_ORDER_BITS - 1);
  multiply(core, SLOT_KEPT);
  subtract(core, SLOT_KEPT);
  require_multiple(core, STEP_REJECTED);

  one_minus_base_modulo_e(core);
  require_no_multiple(core, STEP_REJECTED);
}

/*
 * For a candidate of 3 mod 4 the test is whether z = base^((M - 1) / 2) is 1 or -1. So that it does
 * not tell which, it asks whether the whole product of z - 1 and z + 1, each reduced, is zero.
 */
void pudica_emit_miller_rabin(struct pudica_core *core) {
  enter_candidate(core, SEALING_OF_P);
  load(core, SLOT_MODULUS);
  shift_right(core, 1);
  store(core, SLOT_EXPONENT);
  pudica_emit_reduce_wide(core, loader(OP_FETCH, SEALING_RANDOM, field(core, 0, 0)),
                          loader(OP_FETCH, SEALING_RANDOM, field(core, 0, 1)));
  store(core, SLOT_BASE);
  pudica_emit_secret_power(core, SLOT_BASE, SLOT_EXPONENT);
  store(core, SLOT_BASE);

  load_zero(core);
  store(core, SLOT_HIGH);
  load_montgomery_one(core);
  store(core, SLOT_KEPT);
  add(core, SLOT_BASE);
  reduce(core);
  store(core, SLOT_LOW);
  load(core, SLOT_BASE);
  subtract(core, SLOT_KEPT);
  reduce(core);
  recombine(core, SLOT_LOW);
  for (uint32_t half = 0; half < 2; half++) {
    load(core, SLOT_LOW + half);
    require_zero(core, STEP_REJECTED);
  }
}

/* A = 1 / A in Montgomery form, by Fermat's little theorem. */
static void invert_modulo_prime(struct pudica_core *core) {
  store(core, SLOT_BASE);
  power_of_two(core, 1);
  store(core, SLOT_SCRATCH);
  load_zero(core);
  subtract(core, SLOT_SCRATCH);
  reduce(core);
  store(core, SLOT_EXPONENT);
  pudica_emit_secret_power(core, SLOT_BASE, SLOT_EXPONENT);
}

/*
 * Seals a prime p with its own fields. It leaves p as the modulus, and dp in SLOT_BASE.
 *
 * With k = 1 / (1 - p) mod e, e divides 1 + k(p - 1) exactly, and the quotient is dp. That is below
 * p, so it is (1 - k) / e mod p.
 */
static void seal_prime(struct pudica_core *core, uint32_t sealing, uint32_t is_q) {
  load_candidate(core, sealing);
  store(core, SLOT_BASE);
  put(core, SEALING_OUTPUT, field(core, 0, PUDICA_RSA_P + is_q));
  one_minus_base_modulo_e(core);
  store(core, SLOT_BASE);
  for (uint32_t bit = 1; bit < EXPONENT_SHIFT; bit++) { /* e - 2 is all ones */
    square(core);
    multiply(core, SLOT_BASE);
  }
  pudica_emit_leave_montgomery(core);
  store(core, SLOT_BASE);

  enter_candidate(core, sealing);
  load(core, SLOT_RADIX);
  square(core);
  multiply(core, SLOT_RADIX);
  pudica_emit_leave_montgomery(core);
  put(core, SEALING_OUTPUT, field(core, 0, PUDICA_RSA_HP + is_q));

  power_of_two(core, 0);
  subtract(core, SLOT_BASE);
  store(core, SLOT_LOW);
  load_constant(core, PUBLIC_EXPONENT);
  multiply(core, SLOT_R_SQUARED);
  invert_modulo_prime(core);
  multiply(core, SLOT_LOW);
  reduce(core);
  store(core, SLOT_BASE);
  put(core, SEALING_OUTPUT, field(core, 0, PUDICA_RSA_DP + is_q));
}

/* A = the Montgomery form of q modulo p. */
static void load_q(struct pudica_core *core) {
  load_candidate(core, SEALING_OF_Q);
  multiply(core, SLOT_R_SQUARED);
}

/*
 * Requires d > 2^(8F), given dp in SLOT_BASE and dq in SLOT_KEPT. A smaller d would be dp or
 * dp + p - 1, and also dq or dq + q - 1, so modulo p the difference dp - dq would be 0, 1, q or q
 * - 1.
 */
static void require_long_exponent(struct pudica_core *core) {
  load(core, SLOT_KEPT);
  multiply(core, SLOT_R_SQUARED);
  store(core, SLOT_KEPT);
  load_q(core);
  store(core, SLOT_LOW);
  load_montgomery_one(core);
  store(core, SLOT_HIGH);
  load(core, SLOT_BASE);
  multiply(core, SLOT_R_SQUARED);
  subtract(core, SLOT_KEPT);
  store(core, SLOT_KEPT);
  require_no_multiple(core, STEP_REJECTED);
  subtract(core, SLOT_HIGH);
  require_no_multiple(core, STEP_REJECTED);
  load(core, SLOT_KEPT);
  subtract(core, SLOT_LOW);
  require_no_multiple(core, STEP_REJECTED);
  add(core, SLOT_HIGH);
  require_no_multiple(core, STEP_REJECTED);
}

/* Requires |p - q| >= 2^(8F - 99). Otherwise q plus that power, modulo p, is below twice the power.
 */
static void require_distance(struct pudica_core *core) {
  const uint32_t least = field_bits(core) - 99;

  load_q(core);
  pudica_emit_leave_montgomery(core);
  store(core, SLOT_SCRATCH);
  power_of_two(core, least);
  add(core, SLOT_SCRATCH);
  reduce(core);
  shift_right(core, least + 1);
  require_nonzero(core, STEP_REJECTED);
}

/* A faulty n could be a multiple of one prime alone, so both are derived afresh to divide it. */
static void release_modulus(struct pudica_core *core) {
  const uint32_t halves = SLOT_BASE;

  load_candidate(core, SEALING_OF_Q);
  store(core, halves);
  load_zero(core);
  store(core, halves + 1);
  load(core, SLOT_MODULUS);
  recombine(core, halves);
  for (uint32_t is_q = 0; is_q < 2; is_q++) {
    enter_candidate(core, is_q ? SEALING_OF_Q : SEALING_OF_P);
    if (is_q) cut_no_more(core);
    pudica_emit_reduce_wide(core, loader(OP_LOAD, halves, 0), loader(OP_LOAD, halves + 1, 0));
    require_multiple(core, PUDICA_FAULT);
  }
  for (uint32_t half = 0; half < 2; half++) {
    load(core, halves + half);
    release(core, field(core, CORE_OFFSET(output) + HEADER_SIZE, half));
  }
}

void pudica_emit_rsa_key(struct pudica_core *core) {
  seal_prime(core, SEALING_OF_Q, 1);
  load(core, SLOT_BASE);
  store(core, SLOT_KEPT);
  seal_prime(core, SEALING_OF_P, 0);
  require_long_exponent(core);
  require_distance(core);
  load_q(core);
  invert_modulo_prime(core);
  pudica_emit_leave_montgomery(core);
  put(core, SEALING_OUTPUT, field(core, 0, PUDICA_RSA_QINV));
  release_modulus(core);
  write_tag(core, SEALING_OUTPUT);
}
