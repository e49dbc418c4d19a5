// SPDX-License-Identifier: MIT
/*
 * The search for a new RSA key, in short jobs. primes.c has its programs.
 *
 * The master key and one seed give a sequence of unrelated candidates, and p is the first that
 * passes. q is the first of another sequence, which depends on p's place. A ticket says how far the
 * search has come. It holds no secret, but the engine authenticates it, so that a caller can
 * neither choose a seed nor pass over a prime: two keys that shared one would give it away.
 *
 * So whoever repeats a job gets the same answer, unless a fault changes it. Most of the time goes
 * into tests, where a fault looks like a rejection; a candidate for q must therefore fail twice.
 */
#include "rsa_search.h"

#include "../machine/bytes.h"
#include "../machine/program.h"
#include "primes.h"
#include "records.h"

/* Table B.1 of the standard asks for 5 at 1024 bits, and for 4 at 1536 and 2048. */
#define ROUNDS 6
#define CANDIDATES_PER_JOB 16

_Static_assert((2 * CANDIDATES_PER_JOB) + 3 <= TRIES, "a job has room for its stages");

struct ticket {
  uint8_t shape;
  uint8_t primes_found;
  uint8_t rounds_passed; /* by the candidate */
  uint8_t failed_once;   /* likewise */
  uint8_t reserved[12];
  uint32_t epoch;
  uint32_t candidate; /* its place in its sequence; the two count on from each other */
  uint32_t primes[2]; /* likewise */
  uint8_t seed[32];
  uint8_t tag[PUDICA_TAG_SIZE];
};

_Static_assert(sizeof(struct ticket) == PUDICA_TICKET_SIZE, "ticket");

#define TAGGED_SIZE ((uint32_t)offsetof(struct ticket, tag))

/* The recipe's variant: which program runs next. */
enum stage { FIRST_TICKET, CHECK_TICKET, SIEVE, MILLER_RABIN, NEXT_TICKET, MAKE_KEY };

/* The job's input, which changes as the search goes on. */
static struct ticket *ticket_of(struct pudica_core *core) { return (struct ticket *)core->input; }

static enum pudica_status accept_search(struct pudica_core *core, struct request *request) {
  struct ticket *ticket = ticket_of(core);

  if (asks_for_new_key(core)) {
    request->recipe.variant = FIRST_TICKET;
  } else {
    if (core->input_size != sizeof(*ticket)) return PUDICA_BAD_REQUEST;
    if (ticket->epoch != core->master.epoch) return PUDICA_WRONG_EPOCH;
    request->recipe.variant = CHECK_TICKET;
  }
  pudica_primes_accept(core, &request->recipe);
  request->result_size = pudica_record_layout_of(request->type->shape).size;
  return PUDICA_OK;
}

static void emit_stage(struct pudica_core *core) {
  switch (core->program.recipe.variant) {
    case CHECK_TICKET:
      open_record(core, SEALING_CARRIED, PUDICA_BAD_REQUEST);
      break;
    case SIEVE:
      pudica_emit_sieve(core);
      break;
    case MILLER_RABIN:
      pudica_emit_miller_rabin(core);
      break;
    case MAKE_KEY:
      pudica_emit_rsa_key(core);
      break;
    default:
      write_tag(core, SEALING_OUTPUT);
  }
}

/* Draw 0 is the candidate itself, and each round of Miller-Rabin takes the next for its base. */
static void draw(struct pudica_core *core, uint32_t sealing, bool for_q, uint32_t candidate,
                 uint32_t number) {
  struct {
    uint8_t seed[32];
    uint32_t candidate, number;
    uint64_t sequence;
  } context;

  copy_bytes(context.seed, ticket_of(core)->seed, sizeof(context.seed));
  context.candidate = candidate;
  context.number = number;
  context.sequence = for_q ? 1ULL + ticket_of(core)->primes[0] : 0;
  pudica_sealing_draw(core, sealing, PUDICA_LABEL_CANDIDATE, &context, sizeof(context));
}

static void start_search(struct pudica_core *core, const struct entropy *entropy) {
  struct ticket *ticket = ticket_of(core);

  core->input_size = sizeof(*ticket);
  clear_bytes(ticket, sizeof(*ticket));
  ticket->shape = (uint8_t)core->program.recipe.shape;
  ticket->epoch = core->master.epoch;
  copy_bytes(ticket->seed, entropy->seed, sizeof(ticket->seed));
}

static void begin_stage(struct pudica_core *core, const struct entropy *entropy) {
  const enum stage stage = core->program.recipe.variant;
  struct ticket *ticket = ticket_of(core);

  if (stage == FIRST_TICKET) start_search(core, entropy);
  switch (stage) {
    case CHECK_TICKET:
      pudica_sealing_authenticate(core, SEALING_CARRIED, PUDICA_LABEL_TICKET, CORE_OFFSET(input),
                                  TAGGED_SIZE);
      break;
    case SIEVE:
    case MILLER_RABIN:
      draw(core, SEALING_OF_P, ticket->primes_found, ticket->candidate, 0);
      draw(core, SEALING_RANDOM, ticket->primes_found, ticket->candidate,
           1U + ticket->rounds_passed);
      break;
    case MAKE_KEY:
      pudica_begin_new_record(core, entropy);
      pudica_primes_write_exponent(core);
      draw(core, SEALING_OF_P, false, ticket->primes[0], 0);
      draw(core, SEALING_OF_Q, true, ticket->primes[1], 0);
      break;
    default:
      copy_bytes(core->output, ticket, TAGGED_SIZE);
      pudica_sealing_authenticate(core, SEALING_OUTPUT, PUDICA_LABEL_TICKET, CORE_OFFSET(output),
                                  TAGGED_SIZE);
  }
}

static void take_next_candidate(struct ticket *ticket) {
  ticket->candidate++;
  ticket->rounds_passed = 0;
  ticket->failed_once = false;
}

/* Returns false if the candidate stays for another try. */
static bool reject(struct ticket *ticket) {
  if (ticket->primes_found && !ticket->failed_once) {
    ticket->failed_once = true;
    return false;
  }
  take_next_candidate(ticket);
  return true;
}

static void pass_round(struct ticket *ticket) {
  if (++ticket->rounds_passed < ROUNDS) return;
  ticket->primes[ticket->primes_found++ % COUNT_OF(ticket->primes)] = ticket->candidate;
  take_next_candidate(ticket);
}

/* Notes a stage's verdict in the ticket, and gives the next stage. */
static enum stage advance(struct ticket *ticket, enum stage stage, bool passed) {
  switch (stage) {
    case CHECK_TICKET:
      if (ticket->primes_found == COUNT_OF(ticket->primes)) return MAKE_KEY;
      return ticket->rounds_passed || ticket->failed_once ? MILLER_RABIN : SIEVE;
    case SIEVE:
      if (passed) return MILLER_RABIN;
      return reject(ticket) && ticket->candidate % CANDIDATES_PER_JOB == 0 ? NEXT_TICKET : SIEVE;
    case MILLER_RABIN:
      if (passed)
        pass_round(ticket);
      else
        reject(ticket);
      return NEXT_TICKET;
    default: /* The two primes do not suit each other, so both go. */
      ticket->primes_found = 0;
      return NEXT_TICKET;
  }
}

static uint32_t proceed(struct pudica_core *core, struct request *request, uint32_t outcome) {
  const enum stage stage = request->recipe.variant;

  if (outcome != PUDICA_OK && outcome != STEP_REJECTED) return outcome;
  if (stage == MAKE_KEY && outcome == PUDICA_OK) return PUDICA_OK;
  if (stage == FIRST_TICKET || stage == NEXT_TICKET) {
    request->result_size = sizeof(struct ticket);
    return PUDICA_OK;
  }
  request->recipe.variant = advance(ticket_of(core), stage, outcome == PUDICA_OK);
  return STEP_AGAIN;
}

const struct operation pudica_rsa_search = {
    .number = PUDICA_GENERATE,
    .typed_by = BY_INPUT,
    .accept = accept_search,
    .emit = emit_stage,
    .begin = begin_stage,
    .proceed = proceed,
};
