/* The caller's side of a pod: it hands the pod to the key thread, and does what the pod cannot. */
#ifndef PUDICA_PEAPODS_RUNTIME_REQUESTS_H
#define PUDICA_PEAPODS_RUNTIME_REQUESTS_H

#include "peapods/runtime/state.h"

/* Runs pudica_pods.call to its end. Returns false if its transactions kept aborting. */
PUDICA_MUST_USE bool pudica_pod_serve(void);

#endif
