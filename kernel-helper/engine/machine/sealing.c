// SPDX-License-Identifier: MIT
#include "sealing.h"

#include "bytes.h"

/* The KDF's input, as record_format.h gives it. */
void pudica_sealing_derive(struct sealing *sealing, const char *label, const void *context,
                           uint32_t context_size) {
  static const uint8_t output_bits[4] = {0, 0, 2, 0};

  copy_bytes(sealing->kdf_input + 4, label, PUDICA_LABEL_SIZE + 1);
  copy_bytes(sealing->kdf_input + 12, context, context_size);
  copy_bytes(sealing->kdf_input + 12 + context_size, output_bits, sizeof(output_bits));
  sealing->kdf_size = 16 + context_size;
}

void pudica_sealing_describe(struct pudica_core *core, uint32_t index, uint32_t offset,
                             struct pudica_record_layout layout) {
  const struct pudica_record_header *header = header_at(core, offset);
  struct sealing *sealing = &core->sealings[index];
  const char *label = PUDICA_LABEL_SIGNING_KEY;

  if (header->purpose == PUDICA_PURPOSE_IMPORT_KEY) label = PUDICA_LABEL_IMPORT_KEY;
  if (header->purpose == PUDICA_PURPOSE_NEXT_MASTER) label = PUDICA_LABEL_NEXT_MASTER;
  pudica_sealing_derive(sealing, label, header->identifier, PUDICA_IDENTIFIER_SIZE);
  sealing->start = offset;
  sealing->private_part = offset + layout.private_offset;
  sealing->tag = offset + layout.tag_offset;
}

void pudica_sealing_begin(struct pudica_core *core, const struct entropy *entropy) {
  pudica_sealing_derive(&core->sealings[SEALING_CHECK], PUDICA_LABEL_CHECK, core->numbers.zero,
                        PUDICA_IDENTIFIER_SIZE);
  pudica_sealing_derive(&core->sealings[SEALING_CHECKPOINT], PUDICA_LABEL_CHECKPOINT,
                        entropy->operation, PUDICA_IDENTIFIER_SIZE);
  pudica_sealing_derive(&core->sealings[SEALING_RANDOM], PUDICA_LABEL_BLINDING, entropy->seed,
                        sizeof(entropy->seed));
  core->sealings[SEALING_RANDOM].private_part = CORE_OFFSET(numbers.zero);
}
