/*
 * spray KEY_FILE [spill] copies a 32-byte key to every place that a pod has, once for each line of
 * input. With "spill", it also puts it in ordinary memory.
 */
#include <pudica/pod.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct key {
  unsigned char bytes[32];
};

static PUDICA_SECRET struct key global;
static volatile struct key ordinary;

#define KEEP(object) __asm__ volatile("" : : "r"(object) : "memory")

__attribute__((noinline)) static void onto_stack(const struct key* key, int depth) {
  struct key copies[1 + depth % 5];

  for (size_t i = 0; i < sizeof copies / sizeof *copies; i++) copies[i] = *key;
  if (depth > 0) onto_stack(copies, depth - 1);
  KEEP(copies);
}

/* Its frame would lie below the stack pointer, had it no call. */
__attribute__((noinline)) static void into_leaf(const struct key* key) {
  struct key copies[3] = {*key, *key, *key};

  KEEP(copies);
}

static void onto_heap(const struct key* key) {
  struct key* blocks[4];

  for (int i = 0; i < 4; i++) {
    blocks[i] = malloc(100 * (i + 1));
    *blocks[i] = *key;
    KEEP(blocks[i]);
  }
  blocks[0] = realloc(blocks[0], 1000);
  for (int i = 0; i < 4; i++) free(blocks[i]);
}

__attribute__((target("avx"))) static void into_ymm(const struct key* key) {
  __asm__ volatile("vmovdqu %0, %%ymm3; vmovdqu %0, %%ymm12" : : "m"(*key) : "xmm3", "xmm12");
}

__attribute__((target("avx512vl"))) static void into_zmm(const struct key* key) {
  __asm__ volatile("vmovdqu64 %0, %%ymm29; kmovw %0, %%k5" : : "m"(*key) : "xmm29", "k5");
}

PUDICA_POD static struct key spray(const struct key* key, int ymm, int zmm, int spill) {
  struct key result = *key;

  onto_stack(key, 30);
  into_leaf(key);
  onto_heap(key);
  for (volatile int turn = 0; turn < 20000; turn++) KEEP(&result);
  memset(&result, 0, sizeof result);
  if (spill) ordinary = *key;
  __asm__ volatile("movdqu %0, %%xmm9; mov %0, %%r10; mov %0, %%r14"
                   :
                   : "m"(*key)
                   : "xmm9", "r10", "r14");
  if (ymm) into_ymm(key);
  if (zmm) into_zmm(key);
  return result;
}

PUDICA_POD static void copy(struct key* to, const struct key* from) { *to = *from; }

int main(int argc, char** argv) {
  PUDICA_SECRET struct key local;
  struct key* heap = pudica_secret_alloc(sizeof *heap);

  if (pudica_secret_read(argv[1], &global, sizeof global) != sizeof global) return 2;
  copy(&local, &global);
  copy(heap, &local);
  puts("ready");
  for (fflush(stdout); getchar() != EOF; fflush(stdout)) {
    spray(heap, __builtin_cpu_supports("avx"), __builtin_cpu_supports("avx512vl"), argc > 2);
    puts("done");
  }
  return 0;
}
