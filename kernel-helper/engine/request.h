/* SPDX-License-Identifier: MIT */
/* A job's way into the core and its result's way out. */
#ifndef PUDICA_ENGINE_REQUEST_H
#define PUDICA_ENGINE_REQUEST_H

#include "algorithms/algorithm.h"
#include "engine.h"

/* Copies the job in and checks it. */
enum pudica_status pudica_request_accept(struct pudica_core *core, const struct pudica_job *job,
                                         struct request *request);

/* Builds the program for one try, and names the keys that it derives. False if it does not fit. */
bool pudica_request_begin(struct pudica_core *core, const struct request *request,
                          const uint8_t random[RANDOM_SIZE]);

/* Hands over the result of a program that ran to its end. */
void pudica_request_deliver(struct pudica_core *core, const struct request *request,
                            struct pudica_job *job);

/* Clears the job, which may hold an envelope, a wrapped master key or a decrypted message. */
void pudica_request_forget(struct pudica_core *core);

#endif
