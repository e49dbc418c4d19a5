/*
 * The runtime's state, all of it public.
 *
 * Three parties take turns at it. The calling thread, which holds the lock, does whatever needs the
 * C library. The key thread runs steps. Inside a step, the pod runs on a stack of its own.
 */
#ifndef PUDICA_PEAPODS_RUNTIME_STATE_H
#define PUDICA_PEAPODS_RUNTIME_STATE_H

#include <sys/types.h>

#include "engine/machine/core.h"
#include "peapods/runtime/abi.h"
#include "shared/key_thread/key_thread.h"

#define POD_PAGE 4096
#define POD_STACK_SIZE (8 << 20)
#define POD_HEAP_SIZE (64 << 20)

/* Why the key thread came back. */
enum pod_request {
  REQUEST_SPLIT, /* it deals with this one itself */
  REQUEST_DONE,
  REQUEST_GROW,    /* reads `wanted` */
  REQUEST_READ,    /* see `file` */
  REQUEST_CPUID,   /* see `cpuid` */
  REQUEST_STOP,    /* reads `deed` */
  REQUEST_PRELOAD, /* reads `blind_aborts` */
  REQUEST_GIVE_UP,
};

/* A stretch of secret memory. */
struct region {
  struct region* next;
  uint8_t *begin, *end;
  bool sealed;       /* if not, it is still all zero */
  uint64_t checksum; /* as the last pod left it */
};

struct block;

/* The stack grows down from here and the heap up, so what is in use of both is one region. */
struct middle {
  uint64_t canary;
  struct block* free_blocks;
};

struct pod_call {
  void (*entry)(void* frame); /* a clone */
  void* frame;
  size_t frame_size;
  const char* name;
  int error_number;
  size_t window; /* how far the last preload went past each pointer among the arguments */
};

struct pod_state {
  struct pudica_mailbox mailbox;
  struct pudica_core* core LINE_ALIGNED;
  bool splits;
  bool locked;
  size_t widest_step;

  struct region arena; /* the first of a list */
  struct middle* middle;
  uint8_t *ready_begin, *ready_end; /* what is resident of the arena */
  struct pudica_pod_pair* pairs;    /* a hash table */
  size_t pair_mask;

  struct pod_call call;
  struct {
    uint8_t identifier[24]; /* random, for each call */
    uint64_t attempt;
  } context;             /* of a step's key */
  void* pod_stack;       /* where the pod has paused, or NULL */
  void* step_stack;      /* where the step goes on once it has */
  uint64_t random_draws; /* from the step's key */
  uint32_t aborts;       /* in a row */
  uint32_t blind_aborts; /* those of them that name no cause, as after a page fault */

  enum pod_request request;
  const uint8_t* wanted;
  const char *deed, *quotation;
  uint32_t cpuid[4]; /* EAX to EDX, in and out */
  struct {
    uint8_t* page;  /* holds the path at first, and then each piece of the file */
    int descriptor; /* -1 at first; the file is closed once `got` is not positive */
    size_t room;
    ssize_t got; /* or an errno value, negated */
  } file;
};

extern struct pod_state pudica_pods __attribute__((visibility("hidden")));

static inline uint8_t* round_down(const void* address, size_t unit) {
  return (uint8_t*)((uintptr_t)address & -unit);
}

static inline uint8_t* round_up(const void* address, size_t unit) {
  return round_down((const uint8_t*)address + unit - 1, unit);
}

#endif
