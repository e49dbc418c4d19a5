/* The functions that a pod may call though pudica-cc did not compile them, and what it gets. */
#ifndef PUDICA_PEAPODS_RUNTIME_LIBRARY_H
#define PUDICA_PEAPODS_RUNTIME_LIBRARY_H

#include "peapods/runtime/abi.h"

/* Names that the C library may give one address, as memcpy and memmove, must get the same. */
#define PUDICA_POD_LIBRARY(X)                          \
  X(malloc, pudica_pod_malloc)                         \
  X(calloc, pudica_pod_calloc)                         \
  X(realloc, pudica_pod_realloc)                       \
  X(aligned_alloc, pudica_pod_aligned_alloc)           \
  X(posix_memalign, pudica_pod_posix_memalign)         \
  X(free, pudica_pod_free)                             \
  X(memcpy, pudica_pod_memmove)                        \
  X(memmove, pudica_pod_memmove)                       \
  X(memset, pudica_pod_memset)                         \
  X(explicit_bzero, zero)                              \
  X(memcmp, pudica_pod_memcmp)                         \
  X(bcmp, pudica_pod_memcmp)                           \
  X(memchr, pudica_pod_memchr)                         \
  X(memrchr, pudica_pod_memrchr)                       \
  X(wcslen, pudica_pod_wcslen)                         \
  X(strlen, pudica_pod_strlen)                         \
  X(strnlen, pudica_pod_strnlen)                       \
  X(strcmp, pudica_pod_strcmp)                         \
  X(strncmp, pudica_pod_strncmp)                       \
  X(strchr, pudica_pod_strchr)                         \
  X(strrchr, pudica_pod_strrchr)                       \
  X(strstr, pudica_pod_strstr)                         \
  X(strcpy, copy_text)                                 \
  X(stpcpy, pudica_pod_stpcpy)                         \
  X(strncpy, pudica_pod_strncpy)                       \
  X(__memcpy_chk, checked_memmove)                     \
  X(__memmove_chk, checked_memmove)                    \
  X(__memset_chk, checked_memset)                      \
  X(__explicit_bzero_chk, checked_zero)                \
  X(__strcpy_chk, checked_strcpy)                      \
  X(__stpcpy_chk, checked_stpcpy)                      \
  X(__strncpy_chk, checked_strncpy)                    \
  X(__errno_location, error_number)                    \
  X(abort, stop_on_abort)                              \
  X(__assert_fail, stop_on_assertion)                  \
  X(pthread_mutex_init, use_mutex)                     \
  X(pthread_mutex_lock, use_mutex)                     \
  X(pthread_mutex_unlock, use_mutex)                   \
  X(pthread_mutex_destroy, use_mutex)                  \
  X(pudica_secret_alloc, pudica_pod_malloc)            \
  X(pudica_secret_free, pudica_pod_free)               \
  X(pudica_secret_read, pudica_secret_read_inside)     \
  X(pudica_secret_random, pudica_secret_random_inside) \
  X(pudica_pod_call, pudica_pod_call_inside)           \
  X(pudica_pod_local, pudica_pod_local_inside)         \
  X(pudica_pod_end_local, end_local)

#ifndef __cplusplus

extern const struct pudica_pod_pairs pudica_pod_library;

void* pudica_pod_local_inside(void** slot, size_t size, size_t alignment);

#endif

#endif
