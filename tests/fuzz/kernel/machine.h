/* The kernel module in a process, on simulated CPUs. */
#ifndef PUDICA_FUZZ_MACHINE_H
#define PUDICA_FUZZ_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MACHINE_CPUS 2

/* The caller's address space. Addresses are offsets in it, and all others fault. */
struct user_memory {
  char* bytes;
  size_t size;
};

void machine_boot(void);

/* Returns 0 or a negative errno. */
long machine_ioctl(unsigned int cpu, uint32_t command, uint64_t address, struct user_memory memory);

#ifdef __cplusplus
}
#endif

#endif
