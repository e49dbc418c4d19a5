// SPDX-License-Identifier: MIT
#include "records.h"

#include "../machine/bytes.h"
#include "catalog.h"

static bool shape_suits_purpose(const struct pudica_record_header *header) {
  const struct key_type *type = pudica_key_type_of(header->shape);

  if (header->purpose == PUDICA_PURPOSE_IMPORT_KEY) return header->shape == PUDICA_IMPORT_SHAPE;
  return type && type->purpose == header->purpose;
}

static enum pudica_status accept_record(struct pudica_core *core, uint32_t sealing, uint32_t offset,
                                        uint32_t size, uint32_t purpose, uint32_t epoch) {
  const struct pudica_record_header *header = header_at(core, offset);

  if (size < HEADER_SIZE || compare_numbers(header->magic, PUDICA_RECORD_MAGIC, 4) ||
      header->version != PUDICA_RECORD_VERSION || header->bound > (epoch == ENVELOPE_EPOCH) ||
      !is_zero(header->reserved, sizeof(header->reserved)) || !shape_suits_purpose(header) ||
      size != pudica_record_layout_of(header->shape).size)
    return PUDICA_BAD_KEY;
  if (purpose == ANY_KEY ? header->purpose == PUDICA_PURPOSE_NEXT_MASTER
                         : header->purpose != purpose)
    return PUDICA_BAD_KEY;
  if (header->epoch != epoch) return PUDICA_WRONG_EPOCH;
  pudica_sealing_describe(core, sealing, offset, pudica_record_layout_of(header->shape));
  return PUDICA_OK;
}

enum pudica_status pudica_accept_key(struct pudica_core *core, uint32_t job, uint32_t purpose,
                                     const struct key_type **type) {
  const uint32_t offset = CORE_OFFSET(key) + (job * core->key_size);
  const enum pudica_status status =
      accept_record(core, SEALING_KEY + job, offset, core->key_size, purpose, core->master.epoch);

  if (status == PUDICA_OK) *type = pudica_key_type_of(header_at(core, offset)->shape);
  return status;
}

enum pudica_status pudica_accept_carried(struct pudica_core *core, struct request *request,
                                         uint32_t skip, uint32_t purpose, uint32_t epoch) {
  const struct sealing *carried = &core->sealings[SEALING_CARRIED];
  const enum pudica_status status = accept_record(core, SEALING_CARRIED, CORE_OFFSET(input) + skip,
                                                  core->input_size - skip, purpose, epoch);

  request->recipe.carried_size = carried->tag - carried->private_part;
  request->result_size = core->input_size - skip;
  return status;
}

static void identify_output(struct pudica_core *core, const struct entropy *entropy,
                            uint32_t epoch) {
  struct pudica_record_header *header = (struct pudica_record_header *)core->output;

  header->bound = 0;
  header->epoch = epoch;
  copy_bytes(header->identifier, entropy->record, PUDICA_IDENTIFIER_SIZE);
  pudica_sealing_describe(core, SEALING_OUTPUT, CORE_OFFSET(output),
                          pudica_record_layout_of(header->shape));
}

void pudica_begin_new_record(struct pudica_core *core, const struct entropy *entropy) {
  struct pudica_record_header *header = (struct pudica_record_header *)core->output;

  clear_bytes(header, HEADER_SIZE);
  copy_bytes(header->magic, PUDICA_RECORD_MAGIC, sizeof(header->magic));
  header->version = PUDICA_RECORD_VERSION;
  header->purpose = PUDICA_PURPOSE_SIGNING_KEY;
  header->shape = (uint8_t)core->program.recipe.shape;
  identify_output(core, entropy, core->master.epoch);
  pudica_sealing_draw(core, SEALING_RANDOM, PUDICA_LABEL_NEW_KEY, entropy->seed,
                      sizeof(entropy->seed));
}

void pudica_begin_carried_record(struct pudica_core *core, const struct entropy *entropy,
                                 uint32_t epoch) {
  const struct sealing *carried = &core->sealings[SEALING_CARRIED];

  copy_bytes(core->output, header_at(core, carried->start), carried->private_part - carried->start);
  identify_output(core, entropy, epoch);
}
