#include "kernel.h"

#include <stdio.h>

#include "module/cpu.h"
#include "module/device.h"
#include "module/guard.h"
#include "module/step.h"

#define UNWRITTEN 0xa5

int kernel_held;
unsigned int kernel_cpu;

static struct user_memory user;
static uint64_t key_registers[MACHINE_CPUS][4];
static struct { const u8 *begin, *end; } allocations[PUDICA_GROUP_MAX]; /* the latest */
static size_t allocation_count;
static unsigned int random_state;

void kernel_require(bool holds, const char* property) {
  if (holds) return;
  fprintf(stderr, "BROKEN: %s\n", property);
  abort();
}

/* Outside the kernel the engine keeps the master key in MM0-MM3, so each CPU has its own four. */
static void enter_cpu(unsigned int cpu) {
  kernel_cpu = cpu;
  __asm__ volatile("movq (%0), %%mm0; movq 8(%0), %%mm1; movq 16(%0), %%mm2; movq 24(%0), %%mm3"
                   :
                   : "r"(key_registers[cpu])
                   : "memory");
}

static unsigned int leave_cpu(void) {
  __asm__ volatile(
      "movq %%mm0, (%0); movq %%mm1, 8(%0); movq %%mm2, 16(%0); movq %%mm3, 24(%0); emms"
      :
      : "r"(key_registers[kernel_cpu])
      : "memory");
  return kernel_cpu;
}

static unsigned int move_to(unsigned int cpu) {
  const unsigned int before = leave_cpu();

  enter_cpu(cpu);
  return before;
}

int smp_call_on_cpu(unsigned int cpu, int (*function)(void*), void* argument, bool physical) {
  const unsigned int home = move_to(cpu);
  const int result = function(argument);

  move_to(home);
  return result;
}

void smp_call_function_single(unsigned int cpu, void (*function)(void*), void* argument,
                              bool wait) {
  const unsigned int home = move_to(cpu);

  function(argument);
  move_to(home);
}

void on_each_cpu(void (*function)(void*), void* argument, bool wait) {
  for (unsigned int cpu = 0; cpu < MACHINE_CPUS; cpu++)
    smp_call_function_single(cpu, function, argument, wait);
}

int cpuhp_setup_state(enum cpuhp_state state, const char* name, int (*arrives)(unsigned int),
                      int (*leaves)(unsigned int)) {
  for (unsigned int cpu = 0; cpu < MACHINE_CPUS; cpu++)
    kernel_require(arrives(cpu) == 0, "a CPU comes up");
  return state;
}

void mutex_lock(struct mutex* mutex) {
  kernel_require(!mutex->locked, "no lock is taken twice");
  mutex->locked = true;
  kernel_held++;
}

void mutex_unlock(struct mutex* mutex) {
  mutex->locked = false;
  kernel_held--;
}

void* kernel_allocate(size_t size) {
  u8* bytes = memset(malloc(size), UNWRITTEN, size);

  allocations[allocation_count % PUDICA_GROUP_MAX].begin = bytes;
  allocations[allocation_count++ % PUDICA_GROUP_MAX].end = bytes + size;
  return bytes;
}

static bool is_allocated(const u8* address) {
  for (size_t i = 0; i < PUDICA_GROUP_MAX; i++)
    if (address >= allocations[i].begin && address < allocations[i].end) return true;
  return false;
}

static bool is_mapped(const void* address, size_t size) {
  return (uintptr_t)address <= user.size && size <= user.size - (uintptr_t)address;
}

/* Like the kernel's, it zeroes what it could not read. */
bool copy_from_user(void* to, const void* from, size_t size) {
  memset(to, 0, size);
  if (!is_mapped(from, size)) return size > 0;
  memcpy(to, user.bytes + (uintptr_t)from, size);
  return false;
}

bool copy_to_user(void* to, const void* from, size_t size) {
  u8 unwritten[16];

  /* The end of any result is a tag or a number that no input can choose. */
  memset(unwritten, UNWRITTEN, sizeof(unwritten));
  if (is_allocated(from) && size >= sizeof(unwritten)) {
    kernel_require(
        memcmp((const u8*)from + size - sizeof(unwritten), unwritten, sizeof(unwritten)) != 0,
        "no unwritten memory reaches the caller");
  }
  if (!is_mapped(to, size)) return size > 0;
  memcpy(user.bytes + (uintptr_t)to, from, size);
  return false;
}

int get_random_bytes_wait(void* out, size_t size) {
  for (size_t i = 0; i < size; i++) ((u8*)out)[i] = rand_r(&random_state);
  return 0;
}

/* step.c and guard.c deal with interrupts and debug registers, and read nothing of the caller's. */
void pudica_step_enter(void) { kernel_held++; }
void pudica_step_leave(void) { kernel_held--; }
void pudica_step_abandon(void) {}
u64 pudica_step_nmis(unsigned int cpu) { return 0; }
int pudica_guard_raise(bool key_is_secret) { return 0; }
void pudica_guard_lower(void) {}

void machine_boot(void) {
  pudica_engine_init();
  kernel_require(pudica_cpus_init() == 0, "the module loads");
}

long machine_ioctl(unsigned int cpu, uint32_t command, uint64_t address,
                   struct user_memory memory) {
  long result;

  user = memory;
  random_state = 1;
  enter_cpu(cpu);
  result = pudica_device.fops->unlocked_ioctl(NULL, command, address);
  leave_cpu();
  kernel_require(kernel_held == 0, "a call leaves nothing locked");
  return result;
}
