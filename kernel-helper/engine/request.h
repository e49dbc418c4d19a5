/* SPDX-License-Identifier: MIT */
/* A job's way into the core and its result's way out. */
#ifndef PUDICA_ENGINE_REQUEST_H
#define PUDICA_ENGINE_REQUEST_H

#include "algorithms/algorithm.h"
#include "engine.h"

/* Copies the job in and checks it. */
enum pudica_status pudica_request_accept(struct pudica_core *core, const struct pudica_job *job,
                                         struct request *request);

/* Adds a further job, if it is sound and can run beside those that the request has. */
bool pudica_request_join(struct pudica_core *core, const struct pudica_job *job,
                         struct request *request);

/* Builds the program for one try, and names the keys that it derives. False if it does not fit. */
bool pudica_request_begin(struct pudica_core *core, const struct request *request,
                          const uint8_t random[RANDOM_SIZE]);

/* Hands over one job's result of a program that ran to its end. */
void pudica_request_deliver(struct pudica_core *core, const struct request *request, uint32_t index,
                            struct pudica_job *job);

/* Clears the jobs, which may hold an envelope, a wrapped master key or a decrypted message. */
void pudica_request_forget(struct pudica_core *core);

#endif
