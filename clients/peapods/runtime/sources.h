/* Where a pod gets new secrets: from a file, or at random. */
#ifndef PUDICA_PEAPODS_RUNTIME_SOURCES_H
#define PUDICA_PEAPODS_RUNTIME_SOURCES_H

#include "peapods/runtime/state.h"

bool pudica_pod_is_secret(const void* bytes, size_t size);

/* In a pod, these stand in for the public functions of the same name without "_inside". */
ssize_t pudica_secret_read_inside(const char* path, void* secret, size_t capacity);
void pudica_secret_random_inside(void* secret, size_t size);

#endif
