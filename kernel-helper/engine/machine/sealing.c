// SPDX-License-Identifier: MIT
#include "sealing.h"

#include "bytes.h"
#include "sha512.h"

/* The KDF's input, as record_format.h gives it. */
static void derive(struct sealing *sealing, const char *label, const void *context,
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
  derive(sealing, label, header->identifier, PUDICA_IDENTIFIER_SIZE);
  sealing->start = offset;
  sealing->private_part = offset + layout.private_offset;
  sealing->tag = offset + layout.tag_offset;
}

void pudica_sealing_draw(struct pudica_core *core, uint32_t index, const char *label,
                         const void *context, uint32_t context_size) {
  derive(&core->sealings[index], label, context, context_size);
  core->sealings[index].private_part = CORE_OFFSET(numbers.zero);
}

void pudica_sealing_authenticate(struct pudica_core *core, uint32_t index, const char *label,
                                 uint32_t offset, uint32_t size) {
  struct sealing *sealing = &core->sealings[index];

  derive(sealing, label, core->numbers.zero, PUDICA_IDENTIFIER_SIZE);
  sealing->start = offset;
  sealing->tag = offset + size;
}

/* A key's tag stands for all of the key, since a program checks it before anything else. */
static void hash_jobs(const struct pudica_core *core, const uint8_t random[RANDOM_SIZE],
                      struct entropy *entropy) {
  const struct recipe *recipe = &core->program.recipe;
  const uint16_t heading[] = {(uint16_t)recipe->operation, (uint16_t)recipe->variant,
                              (uint16_t)core->key_size, (uint16_t)core->input_size};
  struct sha512 hash;

  _Static_assert(sizeof(*entropy) == SHA512_SIZE, "the hash fills it");
  pudica_sha512_begin(&hash);
  pudica_sha512_add(&hash, random, RANDOM_SIZE);
  pudica_sha512_add(&hash, heading, sizeof(heading));
  for (uint32_t job = 0; job < recipe->jobs; job++) {
    if (core->key_size)
      pudica_sha512_add(&hash, key_of(core, job + 1) - PUDICA_TAG_SIZE, PUDICA_TAG_SIZE);
    pudica_sha512_add(&hash, input_of(core, job), core->input_size);
  }
  pudica_sha512_end(&hash, entropy);
}

void pudica_sealing_begin(struct pudica_core *core, const uint8_t random[RANDOM_SIZE],
                          struct entropy *entropy) {
  hash_jobs(core, random, entropy);
  derive(&core->sealings[SEALING_CHECK], PUDICA_LABEL_CHECK, core->numbers.zero,
         PUDICA_IDENTIFIER_SIZE);
  derive(&core->sealings[SEALING_CHECKPOINT], PUDICA_LABEL_CHECKPOINT, entropy->operation,
         PUDICA_IDENTIFIER_SIZE);
  pudica_sealing_draw(core, SEALING_RANDOM, PUDICA_LABEL_BLINDING, entropy->seed,
                      sizeof(entropy->seed));
}
