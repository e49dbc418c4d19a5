// SPDX-License-Identifier: MIT
#include "request.h"

#include "bytes.h"
#include "curves.h"
#include "geometry.h"
#include "program.h"
#include "testing.h"

#define HEADER_SIZE ((uint32_t)sizeof(struct pudica_record_header))
#define KEM_OFFSET ((uint32_t)sizeof(struct pudica_envelope_header))
#define ANY_KEY 0

static const struct pudica_record_header *header_at(const struct pudica_core *core,
                                                    uint32_t offset) {
  return (const struct pudica_record_header *)((const uint8_t *)core + offset);
}

static const struct pudica_record_header *header_of(const struct pudica_core *core,
                                                    uint32_t sealing) {
  return header_at(core, core->sealings[sealing].start);
}

static bool is_zero(const uint8_t *bytes, uint32_t size) { return bit_length(bytes, size) == 0; }

/* The KDF's input, as record.h gives it. */
static void set_derivation(struct sealing *sealing, const char *label, const void *context,
                           uint32_t context_size) {
  static const uint8_t output_bits[4] = {0, 0, 2, 0};

  copy_bytes(sealing->kdf_input + 4, label, PUDICA_LABEL_SIZE + 1);
  copy_bytes(sealing->kdf_input + 12, context, context_size);
  copy_bytes(sealing->kdf_input + 12 + context_size, output_bits, sizeof(output_bits));
  sealing->kdf_size = 16 + context_size;
}

static void describe_record(struct pudica_core *core, uint32_t index, uint32_t offset) {
  const struct pudica_record_header *header = header_at(core, offset);
  const struct pudica_record_layout layout = pudica_record_layout_of(header->shape);
  struct sealing *sealing = &core->sealings[index];
  const char *label = PUDICA_LABEL_SIGNING_KEY;

  if (header->purpose == PUDICA_PURPOSE_IMPORT_KEY) label = PUDICA_LABEL_IMPORT_KEY;
  if (header->purpose == PUDICA_PURPOSE_NEXT_MASTER) label = PUDICA_LABEL_NEXT_MASTER;
  set_derivation(sealing, label, header->identifier, PUDICA_IDENTIFIER_SIZE);
  sealing->start = offset;
  sealing->private_part = offset + layout.private_offset;
  sealing->tag = offset + layout.tag_offset;
}

static bool shape_suits_purpose(const struct pudica_record_header *header) {
  switch (header->purpose) {
    case PUDICA_PURPOSE_SIGNING_KEY:
      return is_rsa_shape(header->shape) || is_ec_shape(header->shape);
    case PUDICA_PURPOSE_IMPORT_KEY:
      return header->shape == PUDICA_IMPORT_SHAPE;
    case PUDICA_PURPOSE_NEXT_MASTER:
      return header->shape == PUDICA_SHAPE_MASTER_KEY;
    default:
      return false;
  }
}

/* Checks all of a record but its tag. ANY_KEY stands for a signing or an import key. */
static enum pudica_status accept_record(struct pudica_core *core, uint32_t sealing, uint32_t offset,
                                        uint32_t size, uint32_t purpose, uint32_t epoch) {
  const struct pudica_record_header *header = header_at(core, offset);

  if (size < HEADER_SIZE || compare_numbers(header->magic, PUDICA_RECORD_MAGIC, 4) ||
      header->version != PUDICA_RECORD_VERSION ||
      !is_zero(header->reserved, sizeof(header->reserved)) || !shape_suits_purpose(header) ||
      size != pudica_record_layout_of(header->shape).size)
    return PUDICA_BAD_KEY;
  if (purpose == ANY_KEY ? header->purpose == PUDICA_PURPOSE_NEXT_MASTER
                         : header->purpose != purpose)
    return PUDICA_BAD_KEY;
  if (header->epoch != epoch) return PUDICA_WRONG_EPOCH;
  describe_record(core, sealing, offset);
  return PUDICA_OK;
}

static enum pudica_status accept_key(struct pudica_core *core, uint32_t purpose) {
  return accept_record(core, SEALING_KEY, CORE_OFFSET(key), core->key_size, purpose,
                       core->master.epoch);
}

static const struct pudica_master_info *next_master(const struct pudica_core *core) {
  return (const struct pudica_master_info *)(core->key + HEADER_SIZE);
}

/* Takes the RSA key's public half, and the operand if it is below n. */
static enum pudica_status accept_rsa(struct pudica_core *core, struct recipe *recipe) {
  const uint32_t shape = header_of(core, SEALING_KEY)->shape;
  const uint32_t size = 2 * pudica_record_layout_of(shape).field_size;
  const uint8_t *modulus = core->key + HEADER_SIZE;
  const uint8_t *exponent = modulus + size;

  if (!is_rsa_shape(shape)) return PUDICA_BAD_KEY;
  recipe->shape = shape;
  recipe->exponent_bits = bit_length(exponent, size);
  if (recipe->exponent_bits < 2 || !(exponent[0] & 1)) return PUDICA_BAD_KEY;
  copy_bytes(core->numbers.exponent, exponent, size);
  core->numbers.exponent[0]--;

  clear_bytes(core->numbers.operand, size);
  if (recipe->operation == PUDICA_UNWRAP)
    copy_bytes(core->numbers.operand, core->input + KEM_OFFSET, PUDICA_KEM_SIZE);
  else if (core->input_size == (bit_length(modulus, size) + 7) / 8)
    copy_reversed(core->numbers.operand, core->input, core->input_size);
  else
    return PUDICA_BAD_REQUEST;
  if (compare_numbers(core->numbers.operand, modulus, size) < 0) return PUDICA_OK;
  return recipe->operation == PUDICA_UNWRAP ? PUDICA_BAD_ENVELOPE : PUDICA_BAD_REQUEST;
}

static void accept_curve(struct pudica_core *core, struct recipe *recipe, uint32_t shape) {
  recipe->shape = shape;
  copy_bytes(core->numbers.exponent, pudica_curve_numbers(shape), sizeof(struct curve_numbers));
}

static enum pudica_status accept_ecdsa(struct pudica_core *core, struct recipe *recipe) {
  const uint32_t shape = header_of(core, SEALING_KEY)->shape;
  const uint32_t size = pudica_record_layout_of(shape).field_size;

  if (!is_ec_shape(shape)) return PUDICA_BAD_KEY;
  if (core->input_size != size) return PUDICA_BAD_REQUEST;
  accept_curve(core, recipe, shape);
  copy_reversed(core->numbers.operand, core->input, size);
#ifdef PUDICA_TESTING
  if (pudica_test_hooks.nonce) {
    recipe->flags |= RECIPE_GIVEN_NONCE;
    copy_reversed(core->numbers.operand + size, pudica_test_hooks.nonce, size);
  }
#endif
  return PUDICA_OK;
}

static enum pudica_status accept_carried(struct pudica_core *core, struct recipe *recipe,
                                         uint32_t skip, uint32_t purpose, uint32_t epoch) {
  const struct sealing *carried = &core->sealings[SEALING_CARRIED];
  const enum pudica_status status = accept_record(core, SEALING_CARRIED, CORE_OFFSET(input) + skip,
                                                  core->input_size - skip, purpose, epoch);

  recipe->carried_size = carried->tag - carried->private_part;
  return status;
}

static enum pudica_status accept_envelope(struct pudica_core *core, struct recipe *recipe) {
  const struct pudica_envelope_header *header = (const void *)core->input;
  const uint32_t skip = KEM_OFFSET + PUDICA_KEM_SIZE;

  if (core->input_size < skip || compare_numbers(header->magic, PUDICA_ENVELOPE_MAGIC, 4) ||
      header->version != PUDICA_ENVELOPE_VERSION ||
      !is_zero(header->reserved, sizeof(header->reserved)) ||
      accept_carried(core, recipe, skip, PUDICA_PURPOSE_SIGNING_KEY, 0) != PUDICA_OK)
    return PUDICA_BAD_ENVELOPE;
  return accept_rsa(core, recipe);
}

static enum pudica_status accept_input(struct pudica_core *core, struct recipe *recipe) {
  switch (recipe->operation) {
    case PUDICA_RSA:
      return accept_rsa(core, recipe);
    case PUDICA_ECDSA:
      return accept_ecdsa(core, recipe);
    case PUDICA_GENERATE:
      if (core->key_size || core->input_size != 1 || !is_ec_shape(core->input[0]))
        return PUDICA_BAD_REQUEST;
      accept_curve(core, recipe, core->input[0]);
      return PUDICA_OK;
    case PUDICA_UNWRAP:
      return accept_envelope(core, recipe);
    case PUDICA_MAC:
      return core->input_size == PUDICA_MAC_INPUT_SIZE ? PUDICA_OK : PUDICA_BAD_REQUEST;
    case PUDICA_CHECK_MAC:
      return core->input_size == PUDICA_MAC_INPUT_SIZE + PUDICA_TAG_SIZE ? PUDICA_OK
                                                                         : PUDICA_BAD_REQUEST;
    case PUDICA_RESEAL:
      return accept_carried(core, recipe, 0, ANY_KEY, core->master.epoch);
    case PUDICA_SWITCH:
      return core->input_size ? PUDICA_BAD_REQUEST : PUDICA_OK;
    default:
      return PUDICA_BAD_REQUEST;
  }
}

/* The purpose of the record that the job's key must be, or 0 if it takes none. */
static uint32_t purpose_of_key(const struct pudica_core *core, uint32_t operation) {
  switch (operation) {
    case PUDICA_RSA:
    case PUDICA_ECDSA:
      return PUDICA_PURPOSE_SIGNING_KEY;
    case PUDICA_UNWRAP:
      return PUDICA_PURPOSE_IMPORT_KEY;
    case PUDICA_MAC:
    case PUDICA_CHECK_MAC:
      return core->key_size ? PUDICA_PURPOSE_NEXT_MASTER : 0;
    case PUDICA_RESEAL:
    case PUDICA_SWITCH:
      return PUDICA_PURPOSE_NEXT_MASTER;
    default:
      return 0;
  }
}

static uint32_t result_size(const struct pudica_core *core) {
  const struct recipe *recipe = &core->program.recipe;

  switch (recipe->operation) {
    case PUDICA_RSA:
      return core->input_size;
    case PUDICA_ECDSA:
      return 2 * core->input_size;
    case PUDICA_GENERATE:
      return pudica_record_layout_of(recipe->shape).size;
    case PUDICA_MAC:
      return PUDICA_TAG_SIZE;
    case PUDICA_CHECK_MAC:
    case PUDICA_SWITCH:
      return 0;
    default:
      return pudica_record_layout_of(header_of(core, SEALING_CARRIED)->shape).size;
  }
}

enum pudica_status pudica_request_accept(struct pudica_core *core, const struct pudica_job *job) {
  /* Jobs that only move bytes take the widest fields. */
  struct recipe recipe = {.operation = job->operation, .shape = PUDICA_SHAPE_RSA_4096};
  enum pudica_status status = PUDICA_OK;
  uint32_t purpose;

  core->key_size = job->key_size;
  core->input_size = job->input_size;
  if (core->key_size > PUDICA_KEY_MAX || core->input_size > PUDICA_INPUT_MAX)
    return PUDICA_BAD_REQUEST;
  copy_bytes(core->key, job->key, core->key_size);
  copy_bytes(core->input, job->input, core->input_size);

  purpose = purpose_of_key(core, recipe.operation);
  if (purpose) status = accept_key(core, purpose);
  if (purpose == PUDICA_PURPOSE_NEXT_MASTER) recipe.flags = RECIPE_NEXT_MASTER;
  if (status == PUDICA_OK) status = accept_input(core, &recipe);
  if (status != PUDICA_OK) return status;

  pudica_program_build(core, &recipe);
  if (core->program.length == PROGRAM_MAX || job->output_size < result_size(core))
    return PUDICA_BAD_REQUEST;
  return PUDICA_OK;
}

/* Writes all of the output record that is known beforehand. */
static void begin_record(struct pudica_core *core, const struct entropy *entropy) {
  const struct recipe *recipe = &core->program.recipe;
  const struct sealing *carried = &core->sealings[SEALING_CARRIED];
  struct pudica_record_header *header = (struct pudica_record_header *)core->output;

  if (recipe->operation == PUDICA_GENERATE) {
    clear_bytes(header, HEADER_SIZE);
    copy_bytes(header->magic, PUDICA_RECORD_MAGIC, sizeof(header->magic));
    header->version = PUDICA_RECORD_VERSION;
    header->purpose = PUDICA_PURPOSE_SIGNING_KEY;
    header->shape = (uint8_t)recipe->shape;
  } else {
    copy_bytes(header, header_of(core, SEALING_CARRIED), carried->private_part - carried->start);
  }
  header->epoch =
      recipe->operation == PUDICA_RESEAL ? next_master(core)->epoch : core->master.epoch;
  copy_bytes(header->identifier, entropy->record, PUDICA_IDENTIFIER_SIZE);
  describe_record(core, SEALING_OUTPUT, CORE_OFFSET(output));
}

static void begin_mac(struct pudica_core *core) {
  struct sealing *output = &core->sealings[SEALING_OUTPUT];

  copy_bytes(core->output, core->input, core->input_size);
  set_derivation(output, PUDICA_LABEL_STORE_MAC, core->numbers.zero, PUDICA_IDENTIFIER_SIZE);
  output->start = CORE_OFFSET(output);
  output->tag = output->start + PUDICA_MAC_INPUT_SIZE;
}

/*
 * A nonce depends on the seed, the key (through its tag, which covers all of it) and the digest.
 * So a generator that repeats itself cannot give two different signatures one nonce.
 */
static void begin_nonce(struct pudica_core *core, const struct entropy *entropy) {
  struct {
    uint8_t seed[sizeof(entropy->seed)];
    uint8_t tag[PUDICA_TAG_SIZE];
    uint8_t digest[8 * CURVE_LIMBS_MAX];
  } context;

  copy_bytes(context.seed, entropy->seed, sizeof(context.seed));
  copy_bytes(context.tag, core->key + core->key_size - PUDICA_TAG_SIZE, PUDICA_TAG_SIZE);
  copy_bytes(context.digest, core->input, core->input_size);
  set_derivation(&core->sealings[SEALING_RANDOM], PUDICA_LABEL_NONCE, &context,
                 sizeof(context.seed) + sizeof(context.tag) + core->input_size);
}

void pudica_request_begin(struct pudica_core *core, const struct entropy *entropy) {
  const uint32_t operation = core->program.recipe.operation;
  struct sealing *random = &core->sealings[SEALING_RANDOM];

  set_derivation(&core->sealings[SEALING_CHECK], PUDICA_LABEL_CHECK, core->numbers.zero,
                 PUDICA_IDENTIFIER_SIZE);
  set_derivation(&core->sealings[SEALING_CHECKPOINT], PUDICA_LABEL_CHECKPOINT, entropy->operation,
                 PUDICA_IDENTIFIER_SIZE);
  random->private_part = CORE_OFFSET(numbers.zero);
  if (operation == PUDICA_ECDSA)
    begin_nonce(core, entropy);
  else
    set_derivation(random,
                   operation == PUDICA_GENERATE ? PUDICA_LABEL_NEW_KEY : PUDICA_LABEL_BLINDING,
                   entropy->seed, sizeof(entropy->seed));

  if (operation == PUDICA_MAC || operation == PUDICA_CHECK_MAC) begin_mac(core);
  if (operation == PUDICA_GENERATE || operation == PUDICA_UNWRAP || operation == PUDICA_RESEAL)
    begin_record(core, entropy);
}

void pudica_request_deliver(struct pudica_core *core, struct pudica_job *job) {
  const uint32_t size = result_size(core);

  switch (core->program.recipe.operation) {
    case PUDICA_RSA:
      copy_reversed(job->output, core->output, size);
      break;
    case PUDICA_ECDSA:
      copy_reversed(job->output, core->output, size / 2);
      copy_reversed(job->output + (size / 2), core->output + (size / 2), size / 2);
      break;
    case PUDICA_MAC:
      copy_bytes(job->output, core->output + PUDICA_MAC_INPUT_SIZE, size);
      break;
    case PUDICA_SWITCH:
      pudica_core_expect(core, next_master(core));
      break;
    default:
      copy_bytes(job->output, core->output, size);
      break;
  }
  job->output_size = size;
}

void pudica_request_forget(struct pudica_core *core) {
  clear_bytes(core->output, sizeof(core->output));
}
