/* The key thread's work: a pod runs as steps, and between two of them all is sealed. */
#ifndef PUDICA_PEAPODS_RUNTIME_STEPS_H
#define PUDICA_PEAPODS_RUNTIME_STEPS_H

#include "peapods/runtime/state.h"

/* Blind ones in a row. Fewer are most likely interrupts. */
#define ABORTS_PER_PRELOAD 3

/* Work for the key thread. The first readies the core and makes a master key. */
void pudica_pod_make_key(void* unused);
/* Starts pudica_pods.call or goes on with it, until there is a request for the caller. */
void pudica_pod_run(void* unused);

/* Inside a step: XORs whole blocks, a page at most, with keystream that serves nothing else. */
void pudica_pod_draw(uint8_t* bytes, size_t size);

#endif
