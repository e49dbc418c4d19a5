/*
 * Secrets that are ciphertext except inside a pod. Compile and link with pudica-cc.
 *
 * The guide, pods.md, has examples, and the reference of the same name has the rules and limits.
 */
#ifndef PUDICA_POD_H
#define PUDICA_POD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct pudica_pod_status {
  bool sealed;        /* secrets are ciphertext between pods; false only in an unprotected build */
  bool transactional; /* pods run as RTM transactions; if not, secrets are readable meanwhile */
  bool locked;        /* secret memory cannot be swapped out */
  uint64_t steps;     /* that pods have completed */
  uint64_t aborts;    /* of transactions */
  size_t widest_step; /* the most bytes of secret memory that one step has sealed */
};

#if defined(__PUDICA_CC__)

/* Marks a global, static or local variable. It starts out zero, and only pods may use it. */
#define PUDICA_SECRET __attribute__((pudica_secret))

/*
 * Marks a function that uses secrets. Its stack is secret, and so is what it or its callees get
 * from malloc. What it returns, or stores in ordinary memory, is public.
 */
#define PUDICA_POD __attribute__((__annotate__("pudica.pod")))

/*
 * At file scope, silences what pudica-cc says of one name: a function that pods could reach but
 * never call, or an ordinary variable in which they store nothing secret. A pod that does call
 * such a function ends the program.
 */
#define PUDICA_POD_ALLOW(name)            \
  static const char pudica_allowed_##name \
      __attribute__((__used__, __annotate__("pudica.allow=" #name))) = 0

#ifdef __cplusplus
extern "C" {
#endif

/* These four work both inside and outside a pod. */

/* Returns zeroed secret memory, or NULL with errno set. */
void* pudica_secret_alloc(size_t size);

/* Wipes and frees what pudica_secret_alloc, or malloc in a pod, gave. NULL is ignored. */
void pudica_secret_free(void* secret);

/*
 * Reads a whole file into secret memory, and returns its size. On failure it returns -1 with errno
 * set, and has zeroed what it read. EFBIG: the file exceeds `capacity`. EFAULT: `secret` is not
 * secret memory.
 */
ssize_t pudica_secret_read(const char* path, void* secret, size_t capacity);

/* Makes random bytes that have never been in ordinary memory. */
void pudica_secret_random(void* secret, size_t size);

/* These two work only outside a pod. */

struct pudica_pod_status pudica_pod_status(void);

/* Ends the program with an error unless pods run as transactions. */
void pudica_pod_require_transactions(void);

#ifdef __cplusplus
}
#endif

#elif defined(PUDICA_POD_UNPROTECTED)
#include "pod_unprotected.h"
#else
#error "only pudica-cc protects secrets; define PUDICA_POD_UNPROTECTED to build without protection"
#endif

#endif
