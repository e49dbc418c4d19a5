/* The caller's care of secret memory: it is locked, and neither a core file nor a child gets it. */
#ifndef PUDICA_PEAPODS_RUNTIME_MEMORY_H
#define PUDICA_PEAPODS_RUNTIME_MEMORY_H

#include "peapods/runtime/state.h"

/* Maps the core, the file page and the arena. */
void pudica_pod_map_memory(void);

/* Makes the arena resident out to this address. */
void pudica_pod_grow(const uint8_t* wanted);

/* Even a locked page can fault, as when the kernel looks where to move it. */
void pudica_pod_touch_secret_memory(void);

/* Makes a region of a module's secret variables. */
void pudica_pod_add_secrets(const struct pudica_pod_module* module);

/* Whether the two addresses enclose any of what pudica_pod_map_memory has mapped. */
bool pudica_pod_overlaps_arena(const uint8_t* begin, const uint8_t* end);

#endif
