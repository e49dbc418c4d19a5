/*
 * A thread that holds the master key in MM0-MM3.
 *
 * It runs this file and the engine, and nothing else: library code or a signal handler could use
 * those registers or save them to memory. Other threads hand it work through a mailbox.
 */
#ifndef PUDICA_SIGNER_KEY_THREAD_H
#define PUDICA_SIGNER_KEY_THREAD_H

#include "engine/engine.h"

#ifdef __cplusplus
extern "C" {
#endif

enum pudica_command {
  PUDICA_COMMAND_SELF_TEST, /* sets failed_test */
  PUDICA_COMMAND_PROBE,     /* sets transactions_work */
  PUDICA_COMMAND_LOAD,      /* reads master_key */
  PUDICA_COMMAND_RUN,       /* reads jobs and count; sets statuses */
  PUDICA_COMMAND_WIPE,
  PUDICA_COMMAND_EXIT, /* wipes too */
};

#define PUDICA_RANDOM_PER_JOB 32

/*
 * Starts out zero. Between calls, all of it belongs to the one thread that may call next. It is the
 * `host` of its core.
 */
struct pudica_mailbox {
  uint32_t busy;
  enum pudica_command command;
  struct pudica_core* core;
  const uint8_t* master_key;
  struct pudica_job* jobs;
  enum pudica_status* statuses;
  size_t count;
  const char* failed_test;
  bool transactions_work;
  /* The jobs of one command share a system call for their random bytes, and leave none to the next.
   */
  size_t random_wanted;
  size_t random_left;
  uint8_t random[32 * PUDICA_RANDOM_PER_JOB];
};

/* The thread's start routine; `mailbox` is a struct pudica_mailbox. */
void* pudica_key_thread(void* mailbox);

/* Has the thread carry out a command, and waits for it. */
void pudica_key_thread_call(struct pudica_mailbox* mailbox, enum pudica_command command);

#ifdef __cplusplus
}
#endif

#endif
