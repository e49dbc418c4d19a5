#include "peapods/runtime/preload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "peapods/runtime/memory.h"
#include "peapods/runtime/modules.h"

#define FIRST_WINDOW (256 << 10)
#define LAST_WINDOW (1ULL << 36)
#define VERY_LARGE (256 << 20)

/* The linker's names for the bounds of the runtime itself. */
extern const uint8_t runtime_begin[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const uint8_t runtime_end[] __asm__("_end") __attribute__((visibility("hidden")));

/* What fails here shows as further aborts. */
static void populate(uint8_t* begin, const uint8_t* end, bool for_writing) {
  madvise(begin, end - begin, for_writing ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
}

static void populate_windows(const uint8_t* begin, const uint8_t* end, bool for_writing) {
  const struct pod_call* const call = &pudica_pods.call;

  for (size_t offset = 0; offset + sizeof begin <= call->frame_size; offset += sizeof begin) {
    const uint8_t* word;

    memcpy((void*)&word, (uint8_t*)call->frame + offset, sizeof word);
    if (word < begin || word >= end) continue;
    populate(round_down(word, POD_PAGE),
             (size_t)(end - word) < call->window ? end : word + call->window, for_writing);
  }
}

/* A shared file is made dirty only as a last resort, and only where an argument points. */
static void preload_mapping(enum preload reach, uint8_t* begin, const uint8_t* end,
                            const char* mode) {
  const bool is_writable = mode[1] == 'w';
  const bool is_private = mode[3] == 'p';
  const bool is_module =
      pudica_pod_overlaps_module(begin, end) || (begin < runtime_end && end > runtime_begin);

  if (mode[0] != 'r' || pudica_pod_overlaps_arena(begin, end)) return;
  if (is_module || (reach == PRELOAD_ALL && end - begin <= VERY_LARGE)) {
    populate(begin, end, is_writable && is_private);
  }
  if (reach != PRELOAD_MODULES)
    populate_windows(begin, end, is_writable && (is_private || reach == PRELOAD_ALL));
}

void pudica_pod_preload(enum preload reach) {
  size_t* const window = &pudica_pods.call.window;
  FILE* const maps = fopen("/proc/self/maps", "re");
  void *begin, *end;
  char mode[5];

  if (!maps) return;
  if (*window < LAST_WINDOW) *window = *window ? 2 * *window : FIRST_WINDOW;
  while (fscanf(maps, "%p-%p %4s%*[^\n]", &begin, &end, mode) == 3) {
    preload_mapping(reach, begin, end, mode);
  }
  fclose(maps);
}
