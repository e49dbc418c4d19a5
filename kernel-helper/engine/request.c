// SPDX-License-Identifier: MIT
#include "request.h"

#include "algorithms/catalog.h"
#include "algorithms/records.h"
#include "machine/bytes.h"
#include "machine/program.h"
#include "machine/sha512.h"

static bool copy_job(struct pudica_core *core, const struct pudica_job *job, bool is_message) {
  if (job->key_size > PUDICA_KEY_MAX ||
      job->input_size > (is_message ? PUDICA_MESSAGE_MAX : PUDICA_INPUT_MAX))
    return false;
  core->key_size = job->key_size;
  copy_bytes(core->key, job->key, core->key_size);
  core->input_size = is_message ? SHA512_SIZE : job->input_size;
  if (is_message)
    sha512_of(job->input, job->input_size, core->input);
  else
    copy_bytes(core->input, job->input, core->input_size);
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
    const enum pudica_status status = pudica_accept_key(core, any->purpose, &request->type);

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

  if (!any || !copy_job(core, job, any->takes_message)) return PUDICA_BAD_REQUEST;
  clear_bytes(request, sizeof(*request));
  request->message = job->input;
  request->message_size = job->input_size;

  status = find_operation(core, any, request);
  if (status != PUDICA_OK) return status;
  request->recipe.operation = request->operation->number;
  request->recipe.shape = request->type->shape;
  request->recipe.field_size = request->type->field_size;
  status = request->operation->accept(core, request);
  if (status != PUDICA_OK) return status;
  return job->output_size < request->result_size ? PUDICA_BAD_REQUEST : PUDICA_OK;
}

bool pudica_request_begin(struct pudica_core *core, const struct request *request,
                          const uint8_t random[RANDOM_SIZE]) {
  struct entropy entropy;

  pudica_program_build(core, &request->recipe, request->operation->emit);
  pudica_sealing_begin(core, random, &entropy);
  if (request->operation->begin) request->operation->begin(core, &entropy);
  return core->program.length < PROGRAM_MAX;
}

void pudica_request_deliver(struct pudica_core *core, const struct request *request,
                            struct pudica_job *job) {
  if (request->operation->deliver)
    request->operation->deliver(core, job->output, request->result_size);
  else
    copy_bytes(job->output, core->output, request->result_size);
  job->output_size = request->result_size;
}

void pudica_request_forget(struct pudica_core *core) {
  clear_bytes(core->key, core->key_size);
  clear_bytes(core->input, core->input_size);
  clear_bytes(core->numbers.operand, sizeof(core->numbers.operand));
  clear_bytes(core->output, sizeof(core->output));
}
