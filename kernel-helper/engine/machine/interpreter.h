/* SPDX-License-Identifier: MIT */
/* What the code between steps knows of an interpreter of the machine. */
#ifndef PUDICA_ENGINE_MACHINE_INTERPRETER_H
#define PUDICA_ENGINE_MACHINE_INTERPRETER_H

#include "geometry.h"

/* Cycles, roughly as a recent server core takes them. Only the steps' length depends on these. */
struct costs {
  uint32_t multiply, square, add;
  uint32_t slot;     /* reading or writing one */
  uint32_t scan;     /* picking one of the powers */
  uint32_t select;   /* picking one of a block's entries */
  uint32_t cipher;   /* deriving a record's key and moving one field */
  uint32_t mac;      /* a whole record */
  uint32_t overhead; /* of a step */
};

struct interpreter {
  enum pudica_engine engine;
  enum layout layout;
  bool inverts; /* it has OP_INVERT */
  /* For the core's geometry. */
  struct costs (*costs)(const struct pudica_core *core);
  /* For a transaction: sets core->step.writes, and adds its code and constants to the reads. */
  void (*list_own_lines)(struct pudica_core *core);
  /* Runs core->step, wipes, and returns how the step ended. */
  uint32_t (*step)(struct pudica_core *core);
};

static inline struct range whole_lines(const void *begin, const void *end) {
  const uint8_t *first = begin;
  const uint8_t *last = end;

  return (struct range){first - ((uintptr_t)first % CACHE_LINE),
                        last + (-(uintptr_t)last % CACHE_LINE)};
}

/* Those of the checkpoint that a program may write. */
static inline size_t slots_in_use(const struct geometry *geometry) {
  return SLOT_POWERS + (geometry->table ? 0 : 1U << geometry->digit_bits);
}

static inline void add_read(struct step *step, const void *begin, const void *end) {
  if (begin != end) step->reads[step->read_ranges++] = whole_lines(begin, end);
}

#endif
