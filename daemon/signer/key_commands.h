/* The work that the user backend gives to a key thread. */
#ifndef PUDICA_SIGNER_KEY_COMMANDS_H
#define PUDICA_SIGNER_KEY_COMMANDS_H

#include "shared/key_thread/key_thread.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The argument of each function below. */
struct pudica_command {
  struct pudica_mailbox* mailbox;
  struct pudica_core* core;
  const uint8_t* master_key;
  struct pudica_job* jobs;
  enum pudica_status* statuses;
  size_t count;
  const char* failed_test;
  bool transactions_work;
};

void pudica_command_self_test(void* argument); /* sets failed_test */
void pudica_command_probe(void* argument);     /* sets transactions_work */
void pudica_command_load(void* argument);      /* reads master_key */
void pudica_command_run(void* argument);       /* reads jobs and count; sets statuses */
void pudica_command_wipe(void* argument);

#ifdef __cplusplus
}
#endif

#endif
