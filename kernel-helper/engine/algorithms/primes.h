/* SPDX-License-Identifier: MIT */
/*
 * The programs that test candidates for an RSA prime, and that make a key of two.
 *
 * A candidate comes from the first field that a sealing draws: that number shifted right by four
 * bits, between two set bits at either end. So it has 8F bits, two of them make a modulus of 16F,
 * and it is 3 mod 4. A program that finds a candidate wanting ends as STEP_REJECTED.
 */
#ifndef PUDICA_ENGINE_ALGORITHMS_PRIMES_H
#define PUDICA_ENGINE_ALGORITHMS_PRIMES_H

#include "algorithm.h"

/* These jobs bring no record. A candidate under test takes the place of p. */
#define SEALING_OF_P SEALING_KEY
#define SEALING_OF_Q SEALING_CARRIED

void pudica_primes_prepare(const struct key_type *type);

/* Sets the constants and the variables of all three programs. */
void pudica_primes_accept(struct pudica_core *core, struct recipe *recipe);

/* Rejects four candidates in five for a small factor, and any for which e has no inverse. */
void pudica_emit_sieve(struct pudica_core *core);

/* One round, to the base that SEALING_RANDOM draws. */
void pudica_emit_miller_rabin(struct pudica_core *core);

/* Completes the record in the output, once that has its header and its exponent. */
void pudica_primes_write_exponent(struct pudica_core *core);
void pudica_emit_rsa_key(struct pudica_core *core);

#endif
