// SPDX-License-Identifier: MIT
/* What is done with a master key itself: the store's MAC, and rotation to the next one. */
#include "../machine/bytes.h"
#include "../machine/program.h"
#include "records.h"

enum variant { UNDER_THIS_MASTER, UNDER_NEXT_MASTER };

static const struct pudica_master_info *next_master(const struct pudica_core *core) {
  return (const struct pudica_master_info *)(core->key + HEADER_SIZE);
}

/* These jobs only move bytes, so they take the widest fields. */
static void choose_root(const struct pudica_core *core, struct recipe *recipe) {
  recipe->field_size = PUDICA_FIELD_MAX;
  recipe->variables = WIDEST_VARIABLES;
  recipe->variant = core->key_size ? UNDER_NEXT_MASTER : UNDER_THIS_MASTER;
}

static void emit_root(struct pudica_core *core) {
  if (core->program.recipe.variant != UNDER_NEXT_MASTER) return;
  open_record(core, SEALING_KEY, PUDICA_BAD_KEY);
  take_next_master(core, SEALING_KEY);
}

/* The message, and any tag after it, stand in for a record in the output. */
static enum pudica_status accept_message(struct pudica_core *core, struct request *request,
                                         uint32_t size) {
  if (core->input_size != size) return PUDICA_BAD_REQUEST;
  choose_root(core, &request->recipe);
  copy_bytes(core->output, core->input, size);
  pudica_sealing_authenticate(core, SEALING_OUTPUT, PUDICA_LABEL_STORE_MAC, CORE_OFFSET(output),
                              PUDICA_MAC_INPUT_SIZE);
  return PUDICA_OK;
}

static enum pudica_status accept_mac(struct pudica_core *core, struct request *request) {
  request->result_size = PUDICA_TAG_SIZE;
  return accept_message(core, request, PUDICA_MAC_INPUT_SIZE);
}

static void emit_mac(struct pudica_core *core) {
  emit_root(core);
  write_tag(core, SEALING_OUTPUT);
}

static void deliver_mac(struct pudica_core *core, uint32_t job, uint8_t *output, uint32_t size) {
  (void)job;
  copy_bytes(output, core->output + PUDICA_MAC_INPUT_SIZE, size);
}

static const struct operation mac = {
    .number = PUDICA_MAC,
    .typed_by = BY_KEY_OR_MASTER,
    .purpose = PUDICA_PURPOSE_NEXT_MASTER,
    .accept = accept_mac,
    .emit = emit_mac,
    .deliver = deliver_mac,
};

static enum pudica_status accept_check_mac(struct pudica_core *core, struct request *request) {
  return accept_message(core, request, PUDICA_MAC_INPUT_SIZE + PUDICA_TAG_SIZE);
}

static void emit_check_mac(struct pudica_core *core) {
  emit_root(core);
  open_record(core, SEALING_OUTPUT, PUDICA_BAD_KEY);
}

static const struct operation check_mac = {
    .number = PUDICA_CHECK_MAC,
    .typed_by = BY_KEY_OR_MASTER,
    .purpose = PUDICA_PURPOSE_NEXT_MASTER,
    .accept = accept_check_mac,
    .emit = emit_check_mac,
};

static enum pudica_status accept_reseal(struct pudica_core *core, struct request *request) {
  choose_root(core, &request->recipe);
  return pudica_accept_carried(core, request, 0, ANY_KEY, core->master.epoch);
}

static void emit_reseal(struct pudica_core *core) {
  emit_root(core);
  pudica_emit_carry_over(core, PUDICA_BAD_KEY);
}

static void begin_reseal(struct pudica_core *core, const struct entropy *entropy) {
  pudica_begin_carried_record(core, entropy, next_master(core)->epoch);
}

static const struct operation reseal = {
    .number = PUDICA_RESEAL,
    .purpose = PUDICA_PURPOSE_NEXT_MASTER,
    .accept = accept_reseal,
    .emit = emit_reseal,
    .begin = begin_reseal,
};

/* The frame of the last step installs the key. */
static enum pudica_status accept_switch(struct pudica_core *core, struct request *request) {
  choose_root(core, &request->recipe);
  request->recipe.last_flags = FLAG_INSTALL;
  return core->input_size ? PUDICA_BAD_REQUEST : PUDICA_OK;
}

static void deliver_switch(struct pudica_core *core, uint32_t job, uint8_t *output, uint32_t size) {
  (void)job;
  (void)output;
  (void)size;
  copy_bytes(&core->master, next_master(core), sizeof(core->master));
}

static const struct operation switch_master = {
    .number = PUDICA_SWITCH,
    .purpose = PUDICA_PURPOSE_NEXT_MASTER,
    .accept = accept_switch,
    .emit = emit_root,
    .deliver = deliver_switch,
};

static const struct operation *const operations[] = {&mac, &check_mac, &reseal, &switch_master,
                                                     NULL};

const struct algorithm pudica_master_key = {.operations = operations};

const struct parameters pudica_aes_256 = {
    .known_answers = {{.name = "MAC",
                       .operation = PUDICA_MAC,
                       .input_size = PUDICA_MAC_INPUT_SIZE,
                       .folded =
                           "\x1d\x2b\x68\x50\x4e\xc9\xaf\x2c\x23\x08\xe1\xeb\x3d\xa8\x16\x38"}},
};
