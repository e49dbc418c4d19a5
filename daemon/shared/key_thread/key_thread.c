#include "shared/key_thread/key_thread.h"

#include <asm/unistd.h>
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <time.h>

#include "engine/host.h"

#define NS_PER_SECOND 1000000000U

/* The two signals that the C library keeps for itself. Nobody cancels a key thread. */
#define SIGNAL_DOORBELL 32
#define SIGNAL_SET_IDS 33

static long system_call(long number, long first, long second, long third, long fourth) {
  register long r10 __asm__("r10") = fourth;

  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(first), "S"(second), "d"(third), "r"(r10)
                   : "rcx", "r11", "memory");
  return number;
}

/* A thread that is woken often runs at once, so its waker may well not be asleep yet. */
static void wait_for(struct pudica_mailbox* mailbox, uint32_t busy) {
  while (__atomic_load_n(&mailbox->busy, __ATOMIC_ACQUIRE) != busy) {
    __atomic_store_n(&mailbox->is_awaited[busy], true, __ATOMIC_SEQ_CST);
    system_call(__NR_futex, (long)&mailbox->busy, FUTEX_WAIT_PRIVATE, !busy, 0);
    __atomic_store_n(&mailbox->is_awaited[busy], false, __ATOMIC_RELAXED);
  }
}

static void announce(struct pudica_mailbox* mailbox, uint32_t busy) {
  __atomic_store_n(&mailbox->busy, busy, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&mailbox->is_awaited[busy], __ATOMIC_SEQ_CST)) {
    system_call(__NR_futex, (long)&mailbox->busy, FUTEX_WAKE_PRIVATE, 1, 0);
  }
}

/* A signal frame holds every register. The C library's own call would leave two signals open. */
static void block_all_signals(void) {
  const uint64_t all = UINT64_MAX;

  if (system_call(__NR_rt_sigprocmask, SIG_SETMASK, (long)&all, 0, sizeof all) != 0) {
    __builtin_trap();
  }
}

/*
 * To change the user, the C library signals each thread and waits until its handler has made the
 * system call. Here the handler is called like a function, so no signal frame is written.
 */
static void follow_user_ids_until_rung(void) {
  const uint64_t awaited = 1ULL << (SIGNAL_DOORBELL - 1) | 1ULL << (SIGNAL_SET_IDS - 1);
  struct {
    void (*handler)(int, siginfo_t*, void*);
    uint64_t flags, restorer, mask;
  } action;
  siginfo_t info;
  long signal;

  do {
    signal = system_call(__NR_rt_sigtimedwait, (long)&awaited, (long)&info, 0, sizeof awaited);
    if (signal == SIGNAL_SET_IDS &&
        system_call(__NR_rt_sigaction, signal, 0, (long)&action, sizeof awaited) == 0) {
      action.handler(SIGNAL_SET_IDS, &info, NULL);
    }
  } while (signal != SIGNAL_DOORBELL);
}

static void ring(const struct pudica_mailbox* box) {
  while (system_call(__NR_tgkill, box->process_id, box->thread_id, SIGNAL_DOORBELL, 0) == -EAGAIN) {
    pudica_host_sleep_ns(NULL, NS_PER_SECOND / 1000);
  }
}

static void* serve(void* mailbox) {
  struct pudica_mailbox* box = mailbox;

  block_all_signals();
  box->process_id = system_call(__NR_getpid, 0, 0, 0, 0);
  box->thread_id = system_call(__NR_gettid, 0, 0, 0, 0);
  for (;;) {
    announce(box, 0);
    if (box->follows_user_ids) follow_user_ids_until_rung();
    wait_for(box, 1);
    if (box->work == NULL) break;
    box->random_wanted = box->random_left = 0;
    box->work(box->argument);
  }
  pudica_master_key_wipe();
  announce(box, 0);
  return NULL;
}

int pudica_key_thread_start(struct pudica_mailbox* mailbox) {
  mailbox->busy = 1;
  const int failure = pthread_create(&mailbox->thread, NULL, serve, mailbox);

  if (failure == 0) wait_for(mailbox, 0);
  return failure;
}

void pudica_key_thread_call(struct pudica_mailbox* mailbox, void (*work)(void*), void* argument) {
  mailbox->work = work;
  mailbox->argument = argument;
  announce(mailbox, 1);
  if (mailbox->follows_user_ids) ring(mailbox);
  wait_for(mailbox, 0);
}

void pudica_key_thread_stop(struct pudica_mailbox* mailbox) {
  pudica_key_thread_call(mailbox, NULL, NULL);
  pthread_join(mailbox->thread, NULL);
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
  struct timespec now = {0, 0};

  (void)host;
  system_call(__NR_clock_gettime, CLOCK_MONOTONIC, (long)&now, 0, 0);
  return ((uint64_t)now.tv_sec * NS_PER_SECOND) + (uint64_t)now.tv_nsec;
}

void pudica_host_sleep_ns(void* host, uint64_t duration) {
  const struct timespec pause = {(long)(duration / NS_PER_SECOND),
                                 (long)(duration % NS_PER_SECOND)};

  (void)host;
  system_call(__NR_nanosleep, (long)&pause, 0, 0, 0);
}
