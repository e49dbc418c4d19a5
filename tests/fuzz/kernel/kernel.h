/* As much of Linux as the module's device.c, master.c and cpu.c need, for one thread. */
#ifndef PUDICA_FUZZ_KERNEL_H
#define PUDICA_FUZZ_KERNEL_H

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "machine.h"

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;

void kernel_require(bool holds, const char* property);

#define READ_ONCE(place) (place)
#define WRITE_ONCE(place, value) ((place) = (value))
#define smp_load_acquire(place) (*(place))
#define smp_store_release(place, value) (*(place) = (value))
#define array_index_nospec(index, size) (index)
#define min_t(type, a, b) ((type)(a) < (type)(b) ? (type)(a) : (type)(b))
#define DIV_ROUND_UP_ULL(a, b) (((a) + (b)-1) / (b))
#define pr_err(...) ((void)0)
#define pr_info(...) ((void)0)
#define pr_notice(...) ((void)0)

/* Scheduling and time. */
#define NSEC_PER_USEC 1000
#define cond_resched() ((void)0)
#define fatal_signal_pending(task) false
#define fsleep(duration) ((void)(duration))
#define ktime_get_ns() 1
#define current_stack_pointer ((unsigned long)__builtin_frame_address(0))

/* Whatever a call takes, it must give back. */
extern int kernel_held;
#define cpu_hotplug_disable() (kernel_held++)
#define cpu_hotplug_enable() (kernel_held--)
#define local_irq_disable() (kernel_held++)
#define local_irq_enable() (kernel_held--)
#define migrate_disable() (kernel_held++)
#define migrate_enable() (kernel_held--)

struct mutex {
  bool locked;
};
#define DEFINE_MUTEX(name) struct mutex name
#define mutex_init(mutex) ((mutex)->locked = false)
#define mutex_lock_killable(mutex) (mutex_lock(mutex), 0)
void mutex_lock(struct mutex* mutex);
void mutex_unlock(struct mutex* mutex);

/* CPUs. */
extern unsigned int kernel_cpu;
enum cpuhp_state { CPUHP_AP_ONLINE_DYN };
#define nr_cpu_ids MACHINE_CPUS
#define cpu_possible(cpu) true
#define cpumask_first(mask) 0
#define for_each_online_cpu(cpu) for ((cpu) = 0; (cpu) < nr_cpu_ids; (cpu)++)
#define for_each_possible_cpu for_each_online_cpu
#define DEFINE_PER_CPU(type, name) type name[MACHINE_CPUS]
#define per_cpu(name, cpu) ((name)[cpu])
#define per_cpu_ptr(name, cpu) (&(*(name))[cpu])
#define this_cpu_ptr(name) per_cpu_ptr(name, kernel_cpu)
#define cpuhp_remove_state(state) ((void)(state))
int cpuhp_setup_state(enum cpuhp_state state, const char* name, int (*arrives)(unsigned int),
                      int (*leaves)(unsigned int));
int smp_call_on_cpu(unsigned int cpu, int (*function)(void*), void* argument, bool physical);
void smp_call_function_single(unsigned int cpu, void (*function)(void*), void* argument, bool wait);
void on_each_cpu(void (*function)(void*), void* argument, bool wait);

/* Memory. */
#define __user
#define u64_to_user_ptr(address) ((void*)(address))
#define put_user(value, to) copy_to_user(to, &(__typeof__(*(to))){value}, sizeof(*(to)))
#define kvmalloc(size, flags) kernel_allocate(size)
#define kvfree_sensitive(bytes, size) free((void*)(bytes))
#define vzalloc_node(size, node) memset(aligned_alloc(4096, size), 0, size)
#define vfree free
#define memzero_explicit explicit_bzero
void* kernel_allocate(size_t size);
bool copy_from_user(void* to, const void* from, size_t size);
bool copy_to_user(void* to, const void* from, size_t size);
int get_random_bytes_wait(void* out, size_t size);

/* The device. */
struct file;
struct inode;
struct file_operations {
  void* owner;
  int (*open)(struct inode* inode, struct file* file);
  long (*unlocked_ioctl)(struct file* file, unsigned int command, unsigned long argument);
};
struct miscdevice {
  int minor;
  const char* name;
  const struct file_operations* fops;
  int mode;
};
#define THIS_MODULE NULL
#define MISC_DYNAMIC_MINOR 0
#define uid_eq(a, b) true
#define nonseekable_open(inode, file) 0

#endif
