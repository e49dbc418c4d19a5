/* The secret heap, for use inside a pod. Each function does what its namesake in the C library
 * does. */
#ifndef PUDICA_PEAPODS_RUNTIME_HEAP_H
#define PUDICA_PEAPODS_RUNTIME_HEAP_H

#include <stddef.h>

void* pudica_pod_malloc(size_t size); /* its memory is zero, too */
void* pudica_pod_calloc(size_t count, size_t size);
void* pudica_pod_realloc(void* memory, size_t size);
void* pudica_pod_aligned_alloc(size_t alignment, size_t size);
int pudica_pod_posix_memalign(void** memory, size_t alignment, size_t size);
void pudica_pod_free(void* memory);

#endif
