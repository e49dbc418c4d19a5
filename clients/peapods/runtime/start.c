#include "peapods/runtime/start.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "engine/machine/pace.h"
#include "peapods/runtime/failure.h"
#include "peapods/runtime/frame.h"
#include "peapods/runtime/memory.h"
#include "peapods/runtime/preload.h"
#include "peapods/runtime/requests.h"
#include "peapods/runtime/steps.h"

/* Twice the engine's, since a pod's step has far more to open and seal. */
#define DEFAULT_STEP_US 100
#define LONGEST_STEP_US 1000000
/* With the engine's back-off, a few seconds. Giving up ends the program, so it is patient. */
#define ABORT_LIMIT 20000

#define TRANSACTIONS "PUDICA_POD_TRANSACTIONS"
#define STEP_US "PUDICA_POD_STEP_US"

static const char* setting(const char* name) {
  const char* const value = secure_getenv(name);

  return value && *value ? value : NULL;
}

static uint32_t step_length(void) {
  const char* const text = setting(STEP_US);
  char* end;

  if (!text) return DEFAULT_STEP_US;
  const long microseconds = strtol(text, &end, 10);
  if (*end || microseconds < 1 || microseconds > LONGEST_STEP_US) {
    pudica_pod_fail(STEP_US " must be a number from 1 to %d", LONGEST_STEP_US);
  }
  return (uint32_t)microseconds;
}

static bool transactions_are(const char* choice) {
  const char* const value = setting(TRANSACTIONS);

  return strcmp(value ? value : "auto", choice) == 0;
}

static void do_nothing(void* frame) { (void)frame; }

/* Before any module's secrets are adopted, so that their size has no say in it. */
static bool transactions_commit(struct pudica_core* core) {
  core->settings.transactions = 1;
  core->settings.abort_limit = PUDICA_DEFAULT_ABORT_LIMIT;
  pudica_pods.call = (struct pod_call){.entry = do_nothing, .name = "pudica_pod_start"};
  pudica_pod_preload(PRELOAD_MODULES);
  const bool commit = pudica_pod_serve();
  pudica_pods.aborts = pudica_pods.blind_aborts = 0;
  core->counters = (struct pudica_counters){0};
  core->budget = longest_budget(core);
  return commit;
}

void pudica_pod_start(void) {
  const uint32_t features = pudica_cpu_features();

  if (!(features & PUDICA_CPU_AES)) pudica_pod_fail("pods need a CPU with AES-NI and SSE4.1");
  if (!transactions_are("auto") && !transactions_are("off") && !transactions_are("require")) {
    pudica_pod_fail(TRANSACTIONS " must be auto, off or require");
  }
  struct rlimit pending;
  if (getrlimit(RLIMIT_SIGPENDING, &pending) == 0 && pending.rlim_cur == 0) {
    pudica_pod_fail("the key thread is woken by a signal, so `ulimit -i` must not be 0");
  }
  pudica_pods = (struct pod_state){0};
  pudica_pod_map_memory();
  struct pudica_core* const core = pudica_pods.core;
  core->settings = (struct pudica_settings){.features = features, .step_us = step_length()};
  core->host = &pudica_pods.mailbox;
  __builtin_cpu_init();
  if (features & PUDICA_CPU_AVX) core->step.flags |= FLAG_AVX;
  if (__builtin_cpu_supports("avx512f")) core->step.flags |= FLAG_ZMM;

  pudica_pods.mailbox.follows_user_ids = true;
  const int failure = pudica_key_thread_start(&pudica_pods.mailbox);
  if (failure != 0) pudica_pod_fail("cannot start the key thread: %s", strerror(failure));
  pthread_setname_np(pudica_pods.mailbox.thread, "pudica-pods");
  pudica_key_thread_call(&pudica_pods.mailbox, pudica_pod_make_key, NULL);
  if (pudica_pods.deed) pudica_pod_fail("%s", pudica_pods.deed);

  core->settings.transactions =
      (features & PUDICA_CPU_RTM) && !transactions_are("off") && transactions_commit(core);
  core->settings.abort_limit = ABORT_LIMIT;
  pudica_pods.splits = core->settings.transactions || setting(STEP_US);
  if (transactions_are("require")) pudica_pod_insist_on_transactions();
}

void pudica_pod_insist_on_transactions(void) {
  const struct pudica_settings* const settings = &pudica_pods.core->settings;
  const char* reason = "even an empty one keeps aborting";

  if (settings->transactions) return;
  if (transactions_are("off")) reason = TRANSACTIONS " is off";
  if (!(settings->features & PUDICA_CPU_RTM)) reason = "this CPU or kernel offers no RTM";
  pudica_pod_fail("pods must run as transactions, but %s", reason);
}
