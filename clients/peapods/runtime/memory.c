#include "peapods/runtime/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "peapods/runtime/failure.h"

#define GROWTH (32 << 10)
/* Enough that a pod can begin, and ask for more. */
#define FIRST_STACK (96 << 10)
/* Below the stack's limit, so that a pod which passes it can still be sealed and say so. */
#define OVERFLOW_ROOM (1 << 20)

/* One mapping holds these, in this order. */
struct layout {
  uint8_t core[PUDICA_CORE_SIZE];
  uint8_t file_page[POD_PAGE];
  uint8_t guard[POD_PAGE];
  uint8_t stack[OVERFLOW_ROOM + POD_STACK_SIZE];
  uint8_t heap[POD_HEAP_SIZE];
};

static struct layout* layout(void) { return (struct layout*)pudica_pods.core; }

static void* map_hidden(void* address, size_t size) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
  void* const memory = mmap(address, size, PROT_READ | PROT_WRITE, flags, -1, 0);

  if (memory == MAP_FAILED || madvise(memory, size, MADV_DONTDUMP) != 0 ||
      madvise(memory, size, MADV_WIPEONFORK) != 0) {
    pudica_pod_fail("cannot map secret memory: %m");
  }
  return memory;
}

static void touch(volatile uint8_t* page, const uint8_t* end) {
  for (; page < end; page += POD_PAGE) *page = *page;
}

static void make_resident(uint8_t* begin, const uint8_t* end) {
  if (mlock(begin, end - begin) != 0) pudica_pods.locked = false;
  touch(begin, end);
}

void pudica_pod_touch_secret_memory(void) {
  touch(layout()->core, layout()->guard);
  touch(pudica_pods.ready_begin, pudica_pods.ready_end);
}

void pudica_pod_map_memory(void) {
  struct layout* const all = map_hidden(NULL, sizeof *all);

  if (mprotect(all->guard, sizeof all->guard, PROT_NONE) != 0) {
    pudica_pod_fail("cannot guard the stack of pods: %m");
  }
  pudica_pods.core = (struct pudica_core*)all->core;
  pudica_pods.file.page = all->file_page;
  pudica_pods.middle = (struct middle*)all->heap;
  pudica_pods.arena =
      (struct region){.begin = all->heap, .end = (uint8_t*)(pudica_pods.middle + 1)};
  pudica_pods.ready_begin = all->heap - FIRST_STACK;
  pudica_pods.ready_end = all->heap + GROWTH;
  pudica_pods.locked = true;
  make_resident(all->core, all->guard);
  make_resident(pudica_pods.ready_begin, pudica_pods.ready_end);
}

void pudica_pod_grow(const uint8_t* wanted) {
  if (wanted < layout()->stack + OVERFLOW_ROOM) {
    pudica_pod_fail("pod '%s' overflows its stack of %d MiB", pudica_pods.call.name,
                    POD_STACK_SIZE >> 20);
  }
  if (wanted < pudica_pods.ready_begin) {
    uint8_t* const begin = round_down(wanted - GROWTH, POD_PAGE);

    make_resident(begin, pudica_pods.ready_begin);
    pudica_pods.ready_begin = begin;
  } else {
    uint8_t* const end = layout()->heap + (((wanted - layout()->heap) + GROWTH - 1) & -GROWTH);

    make_resident(pudica_pods.ready_end, end);
    pudica_pods.ready_end = end;
  }
}

void pudica_pod_add_secrets(const struct pudica_pod_module* module) {
  uint8_t* const begin = module->secrets;
  struct region* last = &pudica_pods.arena;

  if (begin == module->secret_pages_end) return;
  if (begin != round_down(begin, POD_PAGE) ||
      module->secret_pages_end != round_up(module->secrets_end, POD_PAGE)) {
    pudica_pod_fail("the linker has reordered the section " PUDICA_SECRETS_SECTION
                    "; link without a script or an option that sorts sections");
  }
  for (const uint8_t* at = begin; at < module->secrets_end; at++) {
    if (*at) pudica_pod_fail("ordinary code has overwritten a secret; only a pod may write one");
  }
  /* The kernel wipes only anonymous memory at a fork, and these pages came from the file. */
  map_hidden(begin, module->secret_pages_end - begin);
  make_resident(begin, module->secret_pages_end);

  while (last->next) last = last->next;
  last->next = malloc(sizeof *last);
  if (!last->next) pudica_pod_fail("out of memory");
  *last->next = (struct region){.begin = begin, .end = module->secrets_end};
}

bool pudica_pod_overlaps_arena(const uint8_t* begin, const uint8_t* end) {
  return begin < (uint8_t*)(layout() + 1) && end > (uint8_t*)layout();
}
