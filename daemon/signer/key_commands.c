#include "signer/key_commands.h"

void pudica_command_self_test(void* argument) {
  struct pudica_command* command = argument;

  command->failed_test = pudica_self_test(command->core);
  pudica_master_key_wipe();
}

void pudica_command_probe(void* argument) {
  struct pudica_command* command = argument;

  command->transactions_work = pudica_probe_transactions(command->core);
}

void pudica_command_load(void* argument) {
  const struct pudica_command* command = argument;

  pudica_master_key_load(command->master_key);
}

void pudica_command_run(void* argument) {
  const struct pudica_command* command = argument;

  command->mailbox->random_wanted = command->count * PUDICA_RANDOM_PER_JOB;
  pudica_run_jobs(command->core, command->jobs, command->statuses, command->count);
}

void pudica_command_wipe(void* argument) {
  (void)argument;
  pudica_master_key_wipe();
}
