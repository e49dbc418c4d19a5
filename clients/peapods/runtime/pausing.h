/* How a pod, on its own stack, begins, pauses between steps and ends. */
#ifndef PUDICA_PEAPODS_RUNTIME_PAUSING_H
#define PUDICA_PEAPODS_RUNTIME_PAUSING_H

#include "peapods/runtime/state.h"

/* How far below the meter's floor the runtime and the compiler's helpers may use the stack. */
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

#endif
