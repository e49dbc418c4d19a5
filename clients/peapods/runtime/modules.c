#include "peapods/runtime/modules.h"

#include <stdlib.h>

#include "peapods/runtime/failure.h"
#include "peapods/runtime/library.h"
#include "peapods/runtime/memory.h"
#include "peapods/runtime/pairs.h"

struct registered {
  const struct pudica_pod_module* module;
  const struct registered* older;
};

static const struct registered* newest;
static const struct registered* adopted; /* this one, and all that are older */

/* Without the lock, since dlopen must not wait for a pod, nor fail in the child of a fork. */
void pudica_pod_register(const struct pudica_pod_module* module) {
  struct registered* const entry = malloc(sizeof *entry);

  if (!entry) pudica_pod_fail("out of memory");
  *entry = (struct registered){module, __atomic_load_n(&newest, __ATOMIC_ACQUIRE)};
  while (!__atomic_compare_exchange_n(&newest, &entry->older, entry, false, __ATOMIC_ACQ_REL,
                                      __ATOMIC_ACQUIRE)) {
  }
}

/* The first pair for an address stays, so a pod gets the secret heap even if malloc is replaced. */
static void add_pairs(struct pudica_pod_pairs pairs) {
  for (const struct pudica_pod_pair* pair = pairs.begin; pair < pairs.end; pair++) {
    struct pudica_pod_pair* const place = pair_of(pair->original);

    if (!place->original) *place = *pair;
  }
}

static void list_clones(void) {
  size_t count = pudica_pod_library.end - pudica_pod_library.begin;
  size_t places = 1;

  for (const struct registered* each = adopted; each; each = each->older) {
    count += each->module->pairs->end - each->module->pairs->begin;
  }
  while (places < 2 * count) places *= 2;
  free(pudica_pods.pairs);
  pudica_pods.pairs = calloc(places, sizeof *pudica_pods.pairs);
  if (!pudica_pods.pairs) pudica_pod_fail("out of memory");
  pudica_pods.pair_mask = places - 1;
  add_pairs(pudica_pod_library);
  for (const struct registered* each = adopted; each; each = each->older) {
    add_pairs(each->module->pairs[pudica_pods.splits]);
  }
}

bool pudica_pod_adopt_modules(void) {
  const struct registered* const latest = __atomic_load_n(&newest, __ATOMIC_ACQUIRE);

  if (latest == adopted && pudica_pods.pairs) return false;
  for (const struct registered* each = latest; each != adopted; each = each->older) {
    pudica_pod_add_secrets(each->module);
  }
  adopted = latest;
  list_clones();
  return true;
}

bool pudica_pod_overlaps_module(const uint8_t* begin, const uint8_t* end) {
  for (const struct registered* each = adopted; each; each = each->older) {
    if (begin < each->module->end && end > each->module->begin) return true;
  }
  return false;
}
