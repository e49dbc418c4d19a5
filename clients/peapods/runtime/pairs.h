/* Finds a function's clone. */
#ifndef PUDICA_PEAPODS_RUNTIME_PAIRS_H
#define PUDICA_PEAPODS_RUNTIME_PAIRS_H

#include "peapods/runtime/state.h"

/* Where a function is in pudica_pods.pairs, or where it would go. */
static inline struct pudica_pod_pair* pair_of(const void* original) {
  size_t place = ((uintptr_t)original * 0x9e3779b97f4a7c15) >> 32;

  for (;; place++) {
    struct pudica_pod_pair* const pair = &pudica_pods.pairs[place & pudica_pods.pair_mask];

    if (!pair->original || pair->original == original) return pair;
  }
}

/* What pudica_pod_call is in a pod. */
void pudica_pod_call_inside(void (*entry)(void*), void* frame);

#endif
