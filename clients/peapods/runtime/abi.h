/* What compiled code expects of the runtime. A change here needs a new soname. */
#ifndef PUDICA_PEAPODS_RUNTIME_ABI_H
#define PUDICA_PEAPODS_RUNTIME_ABI_H

#include <stddef.h>
#include <stdint.h>

#define PUDICA_SECRETS_SECTION "pudica_secrets"
#define PUDICA_PAIRS_SECTION "pudica_pairs"
#define PUDICA_SPLIT_PAIRS_SECTION "pudica_split_pairs"

/* The cipher's block. Secret memory begins and ends on a multiple of it. */
#define PUDICA_POD_GRAIN 16

/* A function, and the clone of it that runs in pods. */
struct pudica_pod_pair {
  void* original;
  void* clone;
};

struct pudica_pod_pairs {
  const struct pudica_pod_pair *begin, *end;
};

/* An executable or shared library that pudica-cc has linked. */
struct pudica_pod_module {
  const uint8_t *begin, *end;
  uint8_t *secrets, *secrets_end;
  uint8_t* secret_pages_end;
  struct pudica_pod_pairs
      pairs[2]; /* of the clones that run whole, and of those that can be split */
};

/* Clones take what they cost from `fuel`, and pause when that is gone or their stack passes the
 * floor. */
struct pudica_pod_meter {
  int64_t fuel;
  uintptr_t stack_floor;
};

#ifndef __cplusplus

/* Ordinary code calls these. */
void pudica_pod_register(const struct pudica_pod_module* module);
void pudica_pod_call(void (*entry)(void* frame), void* frame, size_t frame_size, const char* name);
/* A secret local lies in the secret heap from its first use on, and `*slot` points to it. */
void* pudica_pod_local(void** slot, size_t size, size_t alignment);
void pudica_pod_end_local(void** slot);

/* Clones use these, and pudica_pod_cpuid in place of that instruction. */
extern struct pudica_pod_meter pudica_pod_meter;
void pudica_pod_pause(void); /* by LLVM's preserve_most convention */
/* Returns the function's clone, or stops the pod. `deed` completes "pod NAME ...". */
void* pudica_pod_find(const void* original, const char* deed);
_Noreturn void pudica_pod_stop(const char* deed);

#endif

#endif
