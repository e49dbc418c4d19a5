/*
 * A pod meets pages that nothing has touched: code, constants and variables, in a shared library
 * and in the program, and buffers that it is given. The library is this file with -DLIBRARY.
 */
#include <pudica/pod.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* More than the kernel maps around a fault. */
#define FAR (256 << 10)

#define DEFINE_COLD(name)                                                  \
  long name(long offset) {                                                 \
    static const volatile char constants[FAR] = {[FAR / 2] = 1};           \
    static volatile char variables[FAR];                                   \
    __asm__ volatile("jmp 1f; .fill 100000; 1: jmp 2f; .fill 100000; 2:"); \
    variables[offset] = 1;                                                 \
    return constants[offset] + variables[offset];                          \
  }

#ifdef LIBRARY
DEFINE_COLD(in_library)
#else
long in_library(long offset);
__attribute__((noinline)) static DEFINE_COLD(in_program)

    PUDICA_POD static long reach_code(long offset) {
  return in_library(offset) + in_program(offset);
}

PUDICA_POD static long reach_buffer(volatile char* buffer, long offset) {
  return buffer[offset] = 5;
}

PUDICA_POD static long reach_further(char** buffer) { return **buffer = 6; }

#ifdef WITHOUT_PRELOAD
/* The control: the runtime's own calls come here too. */
int madvise(void* address, size_t size, int advice) {
  if (advice == MADV_POPULATE_READ || advice == MADV_POPULATE_WRITE) return 0;
  return (int)syscall(SYS_madvise, address, size, advice);
}
#endif

static char* fresh_buffer(void) {
  char* const buffer =
      mmap(NULL, 4 * FAR, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  madvise(buffer, 4 * FAR, MADV_NOHUGEPAGE);
  return buffer;
}

static void show(long result) {
  printf("%ld %lu\n", result, pudica_pod_status().aborts);
  fflush(stdout);
}

int main(void) {
  show(reach_code(FAR / 2));
  show(reach_buffer(fresh_buffer(), 3 * FAR / 2));
  char* hidden = fresh_buffer();
  show(reach_further(&hidden));
  /* A read maps the zero page, which the pod's write must then copy. */
  volatile char* const only_read = fresh_buffer();
  show(reach_buffer(only_read, *only_read));
  return 0;
}
#endif
