/* Preloaded into a daemon, it forgets every other block: the growth that the soak must notice. */
#include <stdatomic.h>

void real_free(void* block) __asm__("__libc_free");

void free(void* block) {
  static atomic_uint calls;

  if (atomic_fetch_add(&calls, 1) % 2) real_free(block);
}
