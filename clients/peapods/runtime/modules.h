/* The executable and the shared libraries that pudica-cc has linked. */
#ifndef PUDICA_PEAPODS_RUNTIME_MODULES_H
#define PUDICA_PEAPODS_RUNTIME_MODULES_H

#include "peapods/runtime/state.h"

/* Takes in the secrets and clones of those that have registered since. Returns whether any had. */
bool pudica_pod_adopt_modules(void);

/* Whether the two addresses enclose any of a module. */
bool pudica_pod_overlaps_module(const uint8_t* begin, const uint8_t* end);

#endif
