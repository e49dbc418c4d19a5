/*
 * Every step opens and seals all of the heap, so this allocator keeps it short: it takes the lowest
 * block that fits, joins free neighbours and gives back the end. Free memory is zero but for
 * headers.
 */
#include "peapods/runtime/heap.h"

#include <errno.h>

#include "peapods/runtime/pausing.h"
#include "peapods/runtime/strings.h"

#define CYCLES_PER_VISIT 6

struct block {
  size_t size;        /* header included */
  struct block* next; /* the next free one, by address; a block in use points to itself */
};

_Static_assert(sizeof(struct block) == PUDICA_POD_GRAIN, "a header keeps the alignment");

static struct block* block_at(void* block, size_t offset) {
  return (struct block*)((uint8_t*)block + offset);
}

static bool is_power_of_two(size_t number) { return number && !(number & (number - 1)); }

static void* refuse_memory(int error_number) {
  pudica_pods.call.error_number = error_number;
  return NULL;
}

static struct block* take_free_block(size_t size) {
  for (struct block** link = &pudica_pods.middle->free_blocks; *link; link = &(*link)->next) {
    struct block* const block = *link;

    spend(CYCLES_PER_VISIT);
    if (block->size < size) continue;
    if (block->size == size) {
      *link = block->next;
    } else {
      *link = block_at(block, size);
      **link = (struct block){block->size - size, block->next};
    }
    return block;
  }
  return NULL;
}

static struct block* extend_heap(size_t size) {
  uint8_t* const end = pudica_pods.arena.end;

  if (end + size > (uint8_t*)pudica_pods.middle + POD_HEAP_SIZE) return NULL;
  if (end + size > pudica_pods.ready_end) {
    pudica_pods.wanted = end + size;
    pudica_pod_ask(REQUEST_GROW);
  }
  pudica_pods.arena.end = end + size;
  return (struct block*)end;
}

void* pudica_pod_malloc(size_t size) {
  if (size > POD_HEAP_SIZE) return refuse_memory(ENOMEM);
  size = sizeof(struct block) + ((size + PUDICA_POD_GRAIN - 1) & -PUDICA_POD_GRAIN);
  struct block* block = take_free_block(size);
  if (!block) block = extend_heap(size);
  if (!block) return refuse_memory(ENOMEM);
  *block = (struct block){size, block};
  return block + 1;
}

static struct block* block_in_use(void* memory) {
  const uint8_t* const address = memory;

  if (address < (uint8_t*)(pudica_pods.middle + 2) || address > pudica_pods.arena.end) {
    pudica_pod_stop("frees or resizes memory that is not of the secret heap");
  }
  struct block* const block = (struct block*)memory - 1;
  if (block->next != block) pudica_pod_stop("frees or resizes memory that is not allocated");
  return block;
}

static void join_next(struct block* block) {
  struct block* const next = block->next;

  if (next != block_at(block, block->size)) return;
  *block = (struct block){block->size + next->size, next->next};
  *next = (struct block){0, NULL};
}

void pudica_pod_free(void* memory) {
  if (!memory) return;
  struct block* block = block_in_use(memory);
  struct block** link = &pudica_pods.middle->free_blocks;

  pudica_pod_memset(memory, 0, block->size - sizeof *block);
  /* It stops at the neighbour below, if that is free, and else where the block belongs. */
  while (*link && block_at(*link, (*link)->size) < block) {
    link = &(*link)->next;
    spend(CYCLES_PER_VISIT);
  }
  struct block** const place = *link && *link < block ? &(*link)->next : link;
  block->next = *place;
  *place = block;
  join_next(block);
  if (place != link) join_next(*link);

  block = *link;
  if ((uint8_t*)block + block->size == pudica_pods.arena.end) {
    *link = NULL;
    *block = (struct block){0, NULL};
    pudica_pods.arena.end = (uint8_t*)block;
  }
}

void* pudica_pod_calloc(size_t count, size_t size) {
  size_t total;

  if (__builtin_mul_overflow(count, size, &total)) return refuse_memory(ENOMEM);
  return pudica_pod_malloc(total);
}

void* pudica_pod_realloc(void* memory, size_t size) {
  if (!memory) return pudica_pod_malloc(size);
  const size_t old_size = block_in_use(memory)->size - sizeof(struct block);
  void* moved = NULL;

  if (size > 0) {
    if (size <= old_size) return memory;
    moved = pudica_pod_malloc(size);
    if (!moved) return NULL;
    pudica_pod_memmove(moved, memory, old_size);
  }
  pudica_pod_free(memory);
  return moved;
}

void* pudica_pod_aligned_alloc(size_t alignment, size_t size) {
  if (!is_power_of_two(alignment)) return refuse_memory(EINVAL);
  if (alignment <= PUDICA_POD_GRAIN) return pudica_pod_malloc(size);
  if (alignment > POD_HEAP_SIZE || size > POD_HEAP_SIZE) return refuse_memory(ENOMEM);
  struct block* const memory = pudica_pod_malloc(size + alignment);
  if (!memory) return NULL;

  struct block* const front = memory - 1;
  struct block* const block = (struct block*)round_up(memory + 1, alignment) - 1;
  const size_t front_size = (block - front) * sizeof *block;
  *block = (struct block){front->size - front_size, block};
  front->size = front_size;
  pudica_pod_free(memory);
  return block + 1;
}

int pudica_pod_posix_memalign(void** memory, size_t alignment, size_t size) {
  if (!is_power_of_two(alignment) || alignment < sizeof(void*)) return EINVAL;
  void* const found = pudica_pod_aligned_alloc(alignment, size);
  if (found) *memory = found;
  return found ? 0 : ENOMEM;
}
