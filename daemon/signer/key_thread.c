#include "signer/key_thread.h"

#include <asm/unistd.h>
#include <linux/errno.h>
#include <linux/futex.h>
#include <linux/signal.h>
#include <linux/time.h>

#include "engine/host.h"

#define NS_PER_SECOND 1000000000U

static long system_call(long number, long first, long second, long third, long fourth) {
  register long r10 __asm__("r10") = fourth;

  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(first), "S"(second), "d"(third), "r"(r10)
                   : "rcx", "r11", "memory");
  return number;
}

static void wait_for(struct pudica_mailbox* mailbox, uint32_t busy) {
  while (__atomic_load_n(&mailbox->busy, __ATOMIC_ACQUIRE) != busy) {
    system_call(__NR_futex, (long)&mailbox->busy, FUTEX_WAIT_PRIVATE, !busy, 0);
  }
}

static void announce(struct pudica_mailbox* mailbox, uint32_t busy) {
  __atomic_store_n(&mailbox->busy, busy, __ATOMIC_RELEASE);
  system_call(__NR_futex, (long)&mailbox->busy, FUTEX_WAKE_PRIVATE, 1, 0);
}

/* A signal frame holds every register. The C library's own call would leave two signals open. */
static void block_all_signals(void) {
  const uint64_t all = UINT64_MAX;

  if (system_call(__NR_rt_sigprocmask, SIG_SETMASK, (long)&all, 0, sizeof all) != 0) {
    __builtin_trap();
  }
}

static void carry_out(struct pudica_mailbox* mailbox) {
  mailbox->random_left = 0;
  mailbox->random_wanted =
      mailbox->command == PUDICA_COMMAND_RUN ? mailbox->count * PUDICA_RANDOM_PER_JOB : 0;
  switch (mailbox->command) {
    case PUDICA_COMMAND_SELF_TEST:
      mailbox->failed_test = pudica_self_test(mailbox->core);
      pudica_master_key_wipe();
      break;
    case PUDICA_COMMAND_PROBE:
      mailbox->transactions_work = pudica_probe_transactions(mailbox->core);
      break;
    case PUDICA_COMMAND_LOAD:
      pudica_master_key_load(mailbox->master_key);
      break;
    case PUDICA_COMMAND_RUN:
      pudica_run_jobs(mailbox->core, mailbox->jobs, mailbox->statuses, mailbox->count);
      break;
    case PUDICA_COMMAND_WIPE:
    case PUDICA_COMMAND_EXIT:
      pudica_master_key_wipe();
      break;
  }
}

void* pudica_key_thread(void* mailbox) {
  struct pudica_mailbox* box = mailbox;
  bool last = false;

  block_all_signals();
  while (!last) {
    wait_for(box, 1);
    carry_out(box);
    last = box->command == PUDICA_COMMAND_EXIT;
    announce(box, 0);
  }
  return NULL;
}

void pudica_key_thread_call(struct pudica_mailbox* mailbox, enum pudica_command command) {
  mailbox->command = command;
  announce(mailbox, 1);
  wait_for(mailbox, 0);
}

static bool fetch_random(uint8_t* out, size_t size) {
  while (size > 0) {
    const long got = system_call(__NR_getrandom, (long)out, (long)size, 0, 0);

    if (got == -EINTR) continue;
    if (got <= 0) return false;
    out += got;
    size -= (size_t)got;
  }
  return true;
}

bool pudica_host_random(void* host, uint8_t* out, size_t size) {
  struct pudica_mailbox* box = host;
  const size_t wanted =
      box->random_wanted < sizeof box->random ? box->random_wanted : sizeof box->random;

  box->random_wanted = 0;
  if (wanted > size) {
    if (!fetch_random(box->random, wanted)) return false;
    box->random_left = wanted;
  }
  if (box->random_left < size) return fetch_random(out, size);
  box->random_left -= size;
  for (size_t i = 0; i < size; i++) {
    out[i] = box->random[box->random_left + i];
    box->random[box->random_left + i] = 0;
  }
  return true;
}

/* User mode cannot hold off preemption; the kernel then saves the registers outside the process. */
bool pudica_host_step_begin(void* host) {
  (void)host;
  return true;
}

void pudica_host_step_end(void* host) { (void)host; }

uint64_t pudica_host_now_ns(void* host) {
  struct __kernel_timespec now = {0, 0};

  (void)host;
  system_call(__NR_clock_gettime, CLOCK_MONOTONIC, (long)&now, 0, 0);
  return ((uint64_t)now.tv_sec * NS_PER_SECOND) + (uint64_t)now.tv_nsec;
}

void pudica_host_sleep_ns(void* host, uint64_t duration) {
  const struct __kernel_timespec pause = {(long)(duration / NS_PER_SECOND),
                                          (long)(duration % NS_PER_SECOND)};

  (void)host;
  system_call(__NR_nanosleep, (long)&pause, 0, 0, 0);
}
