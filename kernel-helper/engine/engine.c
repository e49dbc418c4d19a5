// SPDX-License-Identifier: MIT
#include "engine.h"

#include "algorithms/catalog.h"
#include "avx2/interpreter.h"
#include "avx512/interpreter.h"
#include "machine/bytes.h"
#include "machine/pace.h"
#include "portable/interpreter.h"

_Static_assert(PUDICA_GROUP_MAX == GROUP_MAX && GROUP_MAX == VECTOR_LANES, "one job to a column");
_Static_assert(sizeof(struct pudica_core) <= PUDICA_CORE_SIZE, "core");

static const struct interpreter *const interpreters[] = {&pudica_portable, &pudica_avx512,
                                                         &pudica_avx2};

static const struct interpreter *interpreter_of(uint32_t engine) {
  for (size_t i = 0; i < COUNT_OF(interpreters); i++)
    if (interpreters[i]->engine == engine) return interpreters[i];
  return NULL;
}

static bool settings_are_valid(const struct pudica_settings *settings) {
  if (settings->transactions && !(settings->features & PUDICA_CPU_RTM)) return false;
  return pudica_engine_runs(settings->engine, settings->features) && settings->step_us >= 1 &&
         settings->step_us <= 1000000 && settings->abort_limit >= 1;
}

void pudica_engine_init(void) {
  for (const struct key_type *type = pudica_key_types; type->shape; type++)
    if (type->algorithm->prepare) type->algorithm->prepare(type);
}

struct pudica_core *pudica_core_init(void *memory, const struct pudica_settings *settings,
                                     void *host) {
  const struct interpreter *interpreter = interpreter_of(settings->engine);
  struct pudica_core *core = memory;

  if ((uintptr_t)memory % PUDICA_CORE_ALIGNMENT || !interpreter || !settings_are_valid(settings))
    return NULL;
  clear_bytes(core, PUDICA_CORE_SIZE);
  core->settings = *settings;
  core->interpreter = interpreter;
  core->host = host;
  core->budget = longest_budget(core);
  return core;
}

void pudica_core_expect(struct pudica_core *core, const struct pudica_master_info *master) {
  copy_bytes(&core->master, master, sizeof(*master));
}

const struct pudica_counters *pudica_core_counters(const struct pudica_core *core) {
  return &core->counters;
}

const uint8_t *pudica_core_arena(const struct pudica_core *core, size_t *size) {
  *size = sizeof(core->arena);
  return (const uint8_t *)&core->arena;
}
