/* Starts the runtime, as the environment and the CPU say. */
#ifndef PUDICA_PEAPODS_RUNTIME_START_H
#define PUDICA_PEAPODS_RUNTIME_START_H

void pudica_pod_start(void);

/* Ends the program unless pods run as transactions. */
void pudica_pod_insist_on_transactions(void);

#endif
