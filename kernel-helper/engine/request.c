// SPDX-License-Identifier: MIT
#include "request.h"

#include "algorithms/catalog.h"
#include "algorithms/records.h"
#include "machine/bytes.h"
#include "machine/interpreter.h"
#include "machine/program.h"
#include "machine/sha512.h"

static uint32_t size_in_core(const struct pudica_job *job, const struct operation *operation) {
  return operation->takes_message ? SHA512_SIZE : job->input_size;
}

/* Makes it job number `index`, if it fits. */
static bool copy_job(struct pudica_core *core, const struct pudica_job *job, size_t index,
                     const struct operation *operation, struct request *request) {
  const uint32_t input_size = size_in_core(job, operation);

  if ((index + 1) * job->key_size > PUDICA_KEY_MAX || (index + 1) * input_size > PUDICA_INPUT_MAX ||
      job->input_size > PUDICA_MESSAGE_MAX)
    return false;
  core->key_size = job->key_size;
  core->input_size = input_size;
  copy_bytes(core->key + (index * job->key_size), job->key, job->key_size);
  if (operation->takes_message)
    sha512_of(job->input, job->input_size, core->input + (index * input_size));
  else
    copy_bytes(core->input + (index * input_size), job->input, input_size);
  request->messages[index] = (struct message){job->input, job->input_size};
  return true;
}

/* Finds the job's type, and that type's way of doing what `any` does. */
static enum pudica_status find_operation(struct pudica_core *core, const struct operation *any,
                                         struct request *request) {
  if (any->typed_by == BY_INPUT) {
    if (core->key_size || !core->input_size) return PUDICA_BAD_REQUEST;
    request->type = pudica_key_type_of(core->input[0]);
  } else if (any->typed_by == BY_KEY_OR_MASTER && !core->key_size) {
    request->type = pudica_key_type_of(PUDICA_SHAPE_MASTER_KEY);
  } else {
    const enum pudica_status status = pudica_accept_key(core, 0, any->purpose, &request->type);

    if (status != PUDICA_OK) return status;
  }
  request->operation = request->type ? pudica_operation_of(request->type, any->number) : NULL;
  if (request->operation) return PUDICA_OK;
  return core->key_size ? PUDICA_BAD_KEY : PUDICA_BAD_REQUEST;
}

enum pudica_status pudica_request_accept(struct pudica_core *core, const struct pudica_job *job,
                                         struct request *request) {
  const struct operation *any = pudica_operation_of_any_type(job->operation);
  enum pudica_status status;

  clear_bytes(request, sizeof(*request));
  request->recipe.jobs = 1;
  request->recipe.digit_bits = SHORTEST_DIGIT;
  if (!any || !copy_job(core, job, 0, any, request)) return PUDICA_BAD_REQUEST;
  status = find_operation(core, any, request);
  if (status != PUDICA_OK) return status;
  request->recipe.operation = request->operation->number;
  request->recipe.shape = request->type->shape;
  request->recipe.field_size = request->type->field_size;
  status = request->operation->accept(core, request);
  if (status != PUDICA_OK) return status;
  return job->output_size < request->result_size ? PUDICA_BAD_REQUEST : PUDICA_OK;
}

/* Hashing a long message would hold up the others, and nothing can interrupt it. */
static bool is_short(uint32_t message_size) { return message_size <= PUDICA_INPUT_MAX; }

bool pudica_request_join(struct pudica_core *core, const struct pudica_job *job,
                         struct request *request) {
  const struct operation *operation = request->operation;
  const uint32_t index = request->recipe.jobs;
  const struct key_type *type = NULL;

  if (!operation->groups || job->operation != operation->number || !is_short(job->input_size) ||
      !is_short(request->messages[0].size) ||
      index == width_of(core->interpreter->layout, request->recipe.field_size) ||
      job->key_size != core->key_size || size_in_core(job, operation) != core->input_size ||
      job->output_size < request->result_size || !copy_job(core, job, index, operation, request) ||
      pudica_accept_key(core, index, operation->purpose, &type) != PUDICA_OK ||
      type != request->type)
    return false;
  request->recipe.jobs++;
  if (operation->accept(core, request) == PUDICA_OK) return true;
  request->recipe.jobs--;
  return false;
}

bool pudica_request_begin(struct pudica_core *core, const struct request *request,
                          const uint8_t random[RANDOM_SIZE]) {
  struct entropy entropy;

  pudica_program_build(core, &request->recipe, request->operation->emit);
  pudica_sealing_begin(core, random, &entropy);
  if (request->operation->begin) request->operation->begin(core, &entropy);
  return core->program.length < PROGRAM_MAX;
}

void pudica_request_deliver(struct pudica_core *core, const struct request *request, uint32_t index,
                            struct pudica_job *job) {
  if (request->operation->deliver)
    request->operation->deliver(core, index, job->output, request->result_size);
  else
    copy_bytes(job->output, core->output, request->result_size);
  job->output_size = request->result_size;
}

void pudica_request_forget(struct pudica_core *core) {
  clear_bytes(core->key, sizeof(core->key));
  clear_bytes(core->input, sizeof(core->input));
  clear_bytes(core->numbers.operand, sizeof(core->numbers.operand));
  clear_bytes(core->output, sizeof(core->output));
}
