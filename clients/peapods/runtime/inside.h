/* What runs on a pod's own stack, beside the program's clones. */
#ifndef PUDICA_PEAPODS_RUNTIME_INSIDE_H
#define PUDICA_PEAPODS_RUNTIME_INSIDE_H

#include "peapods/runtime/state.h"

/* How far below the meter's floor the runtime, and the compiler's own helpers, may use the stack.
 */
#define STACK_SLACK 512

/* Where a pod begins. */
void pudica_pod_main(void);

/* Ends the step. The pod goes on in the next, once the request has been met. */
void pudica_pod_ask(enum pod_request request);

/* Lowers the floor to the stack pointer, and ends the step if fuel or stack has run out. */
void pudica_pod_read_meter(void);

/* For the runtime's loops, which no compiler has prepared for splitting. */
static inline void spend(size_t cycles) {
  pudica_pod_meter.fuel -= (int64_t)cycles;
  if (pudica_pod_meter.fuel < 0) pudica_pod_read_meter();
}

/* Where a function is in pudica_pods.pairs, or where it would go. */
static inline struct pudica_pod_pair* pair_of(const void* original) {
  size_t place = ((uintptr_t)original * 0x9e3779b97f4a7c15) >> 32;

  for (;; place++) {
    struct pudica_pod_pair* const pair = &pudica_pods.pairs[place & pudica_pods.pair_mask];

    if (!pair->original || pair->original == original) return pair;
  }
}

bool pudica_pod_is_secret(const void* bytes, size_t size);

/* In a pod, these stand in for the public functions of the same name without "_inside". */
void pudica_pod_call_inside(void (*entry)(void*), void* frame);
ssize_t pudica_secret_read_inside(const char* path, void* secret, size_t capacity);
void pudica_secret_random_inside(void* secret, size_t size);

#endif
