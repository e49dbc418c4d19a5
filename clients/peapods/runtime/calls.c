/* What ordinary code calls. Callers take turns, since a pod opens all secret memory. */
#include <errno.h>

#include "peapods/runtime/failure.h"
#include "peapods/runtime/heap.h"
#include "peapods/runtime/library.h"
#include "peapods/runtime/modules.h"
#include "peapods/runtime/pairs.h"
#include "peapods/runtime/preload.h"
#include "peapods/runtime/requests.h"
#include "peapods/runtime/sources.h"
#include "peapods/runtime/start.h"
#include "pudica/pod.h"

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local volatile bool in_runtime __attribute__((tls_model("initial-exec")));
static bool holds_secrets;

static void free_turn_in_child(void) { turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; }

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, free_turn_in_child);
}

/* The kernel has wiped a child's core, however the child was made. */
static bool has_key_thread(void) { return pudica_pods.core && pudica_pods.core->host; }

static bool is_left_without_key(void) {
  return __atomic_load_n(&holds_secrets, __ATOMIC_ACQUIRE) && !has_key_thread();
}

struct caller {
  int error_number;
  int cancel_state;
};

static struct caller enter(const char* name) {
  struct caller caller = {.error_number = errno};

  if (is_left_without_key()) {
    pudica_pod_fail(
        "'%s' was called in a child of fork, which gets neither key nor secrets; fork "
        "before the first secret is used, or exec",
        name);
  }
  if (in_runtime) {
    pudica_pod_fail("'%s' was called while its thread waits for a pod, as from a signal handler",
                    name);
  }
  in_runtime = true;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
  pthread_mutex_lock(&turn);
  /* A parent that only asked for the status had nothing that its child could miss. */
  if (!has_key_thread()) pudica_pod_start();
  return caller;
}

static void leave(struct caller caller) {
  pthread_mutex_unlock(&turn);
  in_runtime = false;
  pthread_setcancelstate(caller.cancel_state, NULL);
  errno = caller.error_number;
}

static _Noreturn void give_up(const char* name) {
  const struct pudica_counters* const counters = &pudica_pods.core->counters;
  const char* cause = "it may fault, or run an instruction that no transaction survives";

  if (counters->aborts_conflict > pudica_pods.aborts / 2)
    cause = "another thread touches its memory";
  if (counters->aborts_capacity > pudica_pods.aborts / 2)
    cause = "its secrets do not fit the cache";
  pudica_pod_fail(
      "the transactions of pod '%s' keep aborting: %s; PUDICA_POD_TRANSACTIONS=off runs "
      "it without them",
      name, cause);
}

/* The entry is a function of the program, whose clone is run, or else of the runtime. */
static void run(const char* name, void (*entry)(void*), void* frame, size_t size, bool is_cloned) {
  struct pod_call call = {.entry = entry, .frame = frame, .frame_size = size, .name = name};
  struct caller caller = enter(name);

  __atomic_store_n(&holds_secrets, true, __ATOMIC_RELEASE);
  if (pudica_pod_adopt_modules() && pudica_pods.core->settings.transactions) {
    pudica_pod_preload(PRELOAD_MODULES);
  }
  if (is_cloned) call.entry = pair_of(call.entry)->clone;
  if (!call.entry) pudica_pod_fail("pod '%s' is in a file that pudica-cc did not link", call.name);
  call.error_number = caller.error_number;
  pudica_pods.call = call;
  if (!pudica_pod_serve()) give_up(call.name);
  caller.error_number = pudica_pods.call.error_number;
  leave(caller);
}

void pudica_pod_call(void (*entry)(void*), void* frame, size_t frame_size, const char* name) {
  run(name, entry, frame, frame_size, true);
}

/* The runtime's own pods share one frame. */
struct errand {
  void* memory;
  const char* path;
  size_t size;
  size_t alignment;
  ssize_t result;
};

static struct errand run_errand(const char* name, void (*entry)(void*), struct errand errand) {
  run(name, entry, &errand, sizeof errand, false);
  return errand;
}

static void allocate(void* frame) {
  struct errand* const errand = frame;

  errand->memory = pudica_pod_malloc(errand->size);
}

static void allocate_local(void* frame) {
  struct errand* const errand = frame;

  pudica_pod_local_inside(&errand->memory, errand->size, errand->alignment);
}

static void release(void* frame) { pudica_pod_free(((struct errand*)frame)->memory); }

static void read_file(void* frame) {
  struct errand* const errand = frame;

  errand->result = pudica_secret_read_inside(errand->path, errand->memory, errand->size);
}

static void draw(void* frame) {
  const struct errand* const errand = frame;

  pudica_secret_random_inside(errand->memory, errand->size);
}

void* pudica_secret_alloc(size_t size) {
  return run_errand(__func__, allocate, (struct errand){.size = size}).memory;
}

/* A child may tidy up what it never got. */
void pudica_secret_free(void* secret) {
  if (secret && !is_left_without_key()) {
    run_errand(__func__, release, (struct errand){.memory = secret});
  }
}

ssize_t pudica_secret_read(const char* path, void* secret, size_t capacity) {
  const struct errand errand = {.memory = secret, .path = path, .size = capacity};

  return run_errand(__func__, read_file, errand).result;
}

void pudica_secret_random(void* secret, size_t size) {
  run_errand(__func__, draw, (struct errand){.memory = secret, .size = size});
}

void* pudica_pod_local(void** slot, size_t size, size_t alignment) {
  const struct errand errand = {.size = size, .alignment = alignment};

  if (!*slot) *slot = run_errand(__func__, allocate_local, errand).memory;
  return *slot;
}

void pudica_pod_end_local(void** slot) {
  pudica_secret_free(*slot);
  *slot = NULL;
}

struct pudica_pod_status pudica_pod_status(void) {
  const struct caller caller = enter(__func__);
  const struct pudica_core* const core = pudica_pods.core;
  const struct pudica_pod_status status = {
      .sealed = true,
      .transactional = core->settings.transactions,
      .locked = pudica_pods.locked,
      .steps = core->counters.steps,
      .aborts = core->counters.starts - core->counters.commits,
      .widest_step = pudica_pods.widest_step,
  };

  leave(caller);
  return status;
}

void pudica_pod_require_transactions(void) {
  const struct caller caller = enter(__func__);

  pudica_pod_insist_on_transactions();
  leave(caller);
}
