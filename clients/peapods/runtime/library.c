#include "peapods/runtime/library.h"

#include "engine/machine/bytes.h"
#include "peapods/runtime/heap.h"
#include "peapods/runtime/pairs.h"
#include "peapods/runtime/pausing.h"
#include "peapods/runtime/sources.h"
#include "peapods/runtime/strings.h"

static void zero(void* to, size_t size) { pudica_pod_memset(to, 0, size); }

static char* copy_text(char* to, const char* from) {
  pudica_pod_stpcpy(to, from);
  return to;
}

/* What _FORTIFY_SOURCE calls. */

static size_t checked(size_t size, size_t room) {
  if (size > room) pudica_pod_stop("would overflow a buffer");
  return size;
}

static void* checked_memmove(void* to, const void* from, size_t size, size_t room) {
  return pudica_pod_memmove(to, from, checked(size, room));
}

static void* checked_memset(void* to, int byte, size_t size, size_t room) {
  return pudica_pod_memset(to, byte, checked(size, room));
}

static void checked_zero(void* to, size_t size, size_t room) { zero(to, checked(size, room)); }

static char* checked_strcpy(char* to, const char* from, size_t room) {
  return checked_memmove(to, from, pudica_pod_strlen(from) + 1, room);
}

static char* checked_stpcpy(char* to, const char* from, size_t room) {
  checked(pudica_pod_strlen(from) + 1, room);
  return pudica_pod_stpcpy(to, from);
}

static char* checked_strncpy(char* to, const char* from, size_t size, size_t room) {
  return pudica_pod_strncpy(to, from, checked(size, room));
}

static int* error_number(void) { return &pudica_pods.call.error_number; }

static void stop_on_abort(void) { pudica_pod_stop("calls abort"); }

static void stop_on_assertion(const char* assertion) {
  pudica_pods.quotation = assertion;
  pudica_pod_stop("fails an assertion: ");
}

/* Only pods reach a mutex in secret memory, and they run one at a time. */
static int use_mutex(const pthread_mutex_t* mutex) {
  if (!pudica_pod_is_secret(mutex, sizeof(pthread_mutex_t))) {
    pudica_pod_stop("uses a mutex in ordinary memory; lock it around the call of the pod instead");
  }
  return 0;
}

void* pudica_pod_local_inside(void** slot, size_t size, size_t alignment) {
  if (!*slot) *slot = pudica_pod_aligned_alloc(alignment, size);
  if (!*slot) pudica_pod_stop("finds no room in the secret heap for a local variable");
  return *slot;
}

static void end_local(void** slot) {
  pudica_pod_free(*slot);
  *slot = NULL;
}

#define DECLARE(name, replacement) void original_##name(void) __asm__(#name);
#define PAIR(name, replacement) {original_##name, replacement},

PUDICA_POD_LIBRARY(DECLARE)
static const struct pudica_pod_pair pairs[] = {PUDICA_POD_LIBRARY(PAIR)};
const struct pudica_pod_pairs pudica_pod_library = {pairs, pairs + COUNT_OF(pairs)};
