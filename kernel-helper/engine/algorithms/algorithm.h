/* SPDX-License-Identifier: MIT */
/* What a row of key_types.h leads to. All of it runs between steps, on public values. */
#ifndef PUDICA_ENGINE_ALGORITHMS_ALGORITHM_H
#define PUDICA_ENGINE_ALGORITHMS_ALGORITHM_H

#include "../machine/sealing.h"
#include "key_types.h"
#include "operations.h"

struct key_type {
  uint32_t shape;
  uint32_t field_size;
  enum pudica_purpose purpose;
  const struct algorithm *algorithm;
  const struct parameters *parameters;
};

/* A job's own input, which the host keeps. */
struct message {
  const uint8_t *bytes;
  uint32_t size;
};

/* A group of jobs that is being served, most often one. Their keys and inputs are in the core. */
struct request {
  const struct key_type *type;
  const struct operation *operation;
  struct recipe recipe;
  struct message messages[GROUP_MAX];
  uint32_t result_size;
};

/* Where a job's type comes from. Operations of one number agree on this and on the purpose. */
enum typed_by {
  BY_KEY,
  BY_KEY_OR_MASTER, /* with no key, the job is for the master key in the registers */
  BY_INPUT,         /* there is no key, and the input begins with a shape */
};

/* The most tries at one job. With a prime of 3, one blinding value in three is unusable. */
#define TRIES 64

/* One pudica_operation, as one algorithm does it. */
struct operation {
  enum pudica_operation number;
  enum typed_by typed_by;
  enum pudica_purpose purpose; /* that the job's key must have */
  bool takes_message; /* The input may be too long for the core, which gets its SHA-512 instead. */
  bool groups;        /* Jobs of one key type may run side by side. */
  /*
   * Checks the newest job's input, and sets core->numbers and the result's size. It completes the
   * recipe, which comes with the operation, the shape, its F and the count of jobs.
   */
  enum pudica_status (*accept)(struct pudica_core *core, struct request *request);
  /* Writes the program. It is kept for equal recipes, so the recipe must determine it. */
  void (*emit)(struct pudica_core *core);
  /* Prepares one try, after pudica_sealing_begin: its own derivations and output. May be NULL. */
  void (*begin)(struct pudica_core *core, const struct entropy *entropy);
  /* For a program of two acts: computes from what the first released. False is a fault. */
  bool (*between_acts)(struct pudica_core *core, const struct request *request, uint32_t job);
  /*
   * For a job of several programs: takes how one ended, and gives the job's status, or else changes
   * the recipe and gives STEP_AGAIN. The job's input and the recipe's variant must determine what
   * the next try computes. May be NULL.
   */
  uint32_t (*proceed)(struct pudica_core *core, struct request *request, uint32_t outcome);
  /* Hands over the result of a program that ran to its end. NULL copies core->output as it is. */
  void (*deliver)(struct pudica_core *core, uint32_t job, uint8_t *output, uint32_t size);
};

struct algorithm {
  /* Computes a type's public tables, once. May be NULL. */
  void (*prepare)(const struct key_type *type);
  /* All that its keys allow, and then NULL. */
  const struct operation *const *operations;
};

/*
 * A self-test. The master key, the random bytes and the input are the start of the sequence 0, 1, 2
 * and so on. The answers come from the formats' formulas, worked with OpenSSL.
 */
struct known_answer {
  const char *name;
  enum pudica_operation operation;
  uint32_t input_size;
  const char *folded; /* the XOR of the output's 16-byte blocks */
  const void *key;    /* if NULL, whatever the type's PUDICA_GENERATE test has made */
  uint32_t key_size;
};

#define KNOWN_ANSWERS_MAX 2

/* What sets a key type apart from the others of its algorithm. */
struct parameters {
  const void *constants; /* of the algorithm's own type */
  struct known_answer known_answers[KNOWN_ANSWERS_MAX];
};

/* Declares what each row names, and its F as SHAPE_FIELD_SIZE for the sizes of arrays. */
#define DECLARE_ROW(shape, number, size, public_fields, private_fields, purpose, its_algorithm, \
                    its_parameters)                                                             \
  extern const struct algorithm its_algorithm;                                                  \
  extern const struct parameters its_parameters;                                                \
  enum { shape##_FIELD_SIZE = (size) };
PUDICA_KEY_TYPES(DECLARE_ROW)

#endif
