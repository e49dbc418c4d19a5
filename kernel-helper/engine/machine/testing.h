/* SPDX-License-Identifier: MIT */
/* Seams for the tests. They exist only when PUDICA_TESTING is defined, as no shipped binary is. */
#ifndef PUDICA_ENGINE_MACHINE_TESTING_H
#define PUDICA_ENGINE_MACHINE_TESTING_H

#include "types.h"

#ifdef PUDICA_TESTING

#ifdef __cplusplus
extern "C" {
#endif

struct pudica_test_hooks {
  /* If set, every block of keystream that encrypts is appended here. Assembly finds it first. */
  uint8_t *pad_log;
  /* If set, each signature of a group takes the next big-endian nonce here, as long as its digest.
   */
  const uint8_t *nonce;
  /*
   * If set, it stands in for XBEGIN and the clock, and steps run without a real transaction. It
   * returns false to let the step run, or true to abort it with `*abort_status`. Either way the
   * attempt counts as `*cycles` long, which comes preset to the planner's estimate.
   */
  bool (*aborts)(void *host, uint32_t *abort_status, uint64_t *cycles);
};

extern struct pudica_test_hooks pudica_test_hooks;

#ifdef __cplusplus
}
#endif

#endif

/* Tells Valgrind, which follows secrets as undefined bytes, that these are now public. */
#if defined(PUDICA_TESTING) && !defined(__KERNEL__)
#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#define MAKE_PUBLIC(bytes, size) ((void)VALGRIND_MAKE_MEM_DEFINED(bytes, size))
#endif
#endif
#ifndef MAKE_PUBLIC
#define MAKE_PUBLIC(bytes, size) ((void)0)
#endif

#endif
