/*
 * A thread that holds a master key in MM0-MM3, and is the engine's host.
 *
 * It takes no signal, and its work must call no library: either could use those registers or save
 * them to memory. Other threads hand it work through a mailbox.
 */
#ifndef PUDICA_SHARED_KEY_THREAD_KEY_THREAD_H
#define PUDICA_SHARED_KEY_THREAD_KEY_THREAD_H

#include <pthread.h>

#include "engine/engine.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PUDICA_RANDOM_PER_JOB 32

/*
 * Starts out zero. Between calls, all of it belongs to the one thread that may call next. It is the
 * `host` of its core.
 */
struct pudica_mailbox {
  /* Set before the start, in a program that may call setuid or its like while the thread lives. */
  bool follows_user_ids;
  pthread_t thread;
  long process_id, thread_id;
  uint32_t busy;
  bool is_awaited[2]; /* for each value of `busy`, by a thread that may be asleep */
  void (*work)(void* argument);
  void* argument;
  /* Work that sets this gets its random bytes from one system call. None is left to the next. */
  size_t random_wanted;
  size_t random_left;
  uint8_t random[32 * PUDICA_RANDOM_PER_JOB];
};

/* Returns 0, or an errno value. */
PUDICA_MUST_USE int pudica_key_thread_start(struct pudica_mailbox* mailbox);

/* Has the thread call `work`, and waits for it. */
void pudica_key_thread_call(struct pudica_mailbox* mailbox, void (*work)(void*), void* argument);

/* Has the thread wipe its key and end, and waits for it. */
void pudica_key_thread_stop(struct pudica_mailbox* mailbox);

#ifdef __cplusplus
}
#endif

#endif
