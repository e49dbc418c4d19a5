// SPDX-License-Identifier: MIT
/*
 * The machine of instructions.h in constant-time C, one column wide.
 *
 * Variables lie in the arena for the length of a step and are sealed together at its end. The table
 * of powers is larger and is read once for every five or six multiplications, so it stays sealed.
 */
#include "../machine/core.h"
#include "../machine/testing.h"
#include "aes.h"
#include "bignum.h"

struct machine {
  struct pudica_core *core;
  uint64_t *accumulator;
  struct modulus modulus;
  uint64_t counter;
  uint32_t size; /* of a number, in bytes */
};

_Static_assert(INVERSION_LIMBS * sizeof(uint64_t) <= sizeof(((struct arena *)NULL)->product),
               "the arena's product has room for inverting");

uint32_t pudica_portable_machine(struct pudica_core *core);

static uint8_t *bytes_at(const struct machine *machine, uint32_t offset) {
  return (uint8_t *)machine->core + offset;
}

/* Every size is a multiple of two limbs. */
static void copy_limbs(void *to, const void *from, size_t size) {
  for (size_t i = 0; i < size / 8; i += 2) {
    ((uint64_t *)to)[i] = ((const uint64_t *)from)[i];
    ((uint64_t *)to)[i + 1] = ((const uint64_t *)from)[i + 1];
  }
}

static uint64_t *variable(const struct machine *machine, size_t slot) {
  return machine->core->arena.variables + (slot * machine->modulus.limbs);
}

static uint8_t *sealed_slot(const struct machine *machine, size_t slot) {
  return machine->core->checkpoint + (slot * machine->size);
}

/* Every encryption goes through here. */
static void encrypt(uint8_t *out, const void *in, size_t size, uint64_t counter,
                    uint32_t first_block) {
  pudica_aes_ctr(out, in, size, counter, first_block);
  MAKE_PUBLIC(out, size);
#ifdef PUDICA_TESTING
  for (size_t i = 0; pudica_test_hooks.pad_log && i < size; i++)
    *pudica_test_hooks.pad_log++ = out[i] ^ ((const uint8_t *)in)[i];
#endif
}

static void seal(struct machine *machine, uint32_t slot, const uint64_t *value, size_t size) {
  machine->core->slot_counters[slot] = machine->counter;
  pudica_aes_use_checkpoint_key();
  encrypt(sealed_slot(machine, slot), value, size, machine->counter++, 0);
}

static void unseal(uint64_t *value, const void *sealed, size_t size, uint64_t counter) {
  pudica_aes_use_checkpoint_key();
  pudica_aes_ctr(value, sealed, size, counter, 0);
}

static bool made_public(bool verdict) {
  MAKE_PUBLIC(&verdict, sizeof(verdict));
  return verdict;
}

static uint64_t digit_of(const struct machine *machine, const uint64_t *number, uint32_t index) {
  const uint32_t bits = machine->core->geometry.digit_bits;

  return bits_at(number, machine->modulus.limbs, index * bits) & ((1U << bits) - 1);
}

/*
 * out = the first two limbs of entry `digit`, if it is in this chunk. CMOV reads its
 * source whether or not it moves it.
 */
static void select_pair(uint64_t *out, const uint64_t *entries, size_t stride, uint64_t digit) {
  uint64_t low = out[0], high = out[1];

#pragma GCC unroll 16
  for (int j = 0; j < CHUNK_ENTRIES; j++, entries += stride) {
    __asm__("cmp %[j], %[digit]\n\tcmove %[first], %[low]\n\tcmove %[second], %[high]"
            : [low] "+&r"(low), [high] "+&r"(high)
            : [j] "re"((uint64_t)j), [digit] "r"(digit), [first] "m"(entries[0]),
              [second] "m"(entries[1])
            : "cc");
  }
  out[0] = low;
  out[1] = high;
}

/* out = entry `digit` of a block, all of which it reads. An odd length takes a limb more. */
static void select_entry(const struct machine *machine, uint64_t *out, const uint64_t *block,
                         size_t limbs, uint64_t digit) {
  for (size_t first = 0; first < 1U << machine->core->geometry.digit_bits; first += CHUNK_ENTRIES) {
    for (size_t i = 0; i < limbs; i += 2)
      select_pair(out + i, block + (first * limbs) + i, limbs, digit ^ first);
  }
}

static void take_up_modulus(struct machine *machine) {
  const struct public_modulus *known = machine->core->modulus;

  pudica_bignum_set_modulus(&machine->modulus,
                            known ? known->words : variable(machine, SLOT_MODULUS));
}

static void multiply_by(struct machine *machine, const uint64_t *factor) {
  pudica_bignum_multiply(machine->accumulator, machine->accumulator, factor, &machine->modulus);
}

static void square(struct machine *machine) { multiply_by(machine, machine->accumulator); }

static void secret_power(struct machine *machine, uint64_t digit) {
  uint64_t *power = machine->core->arena.operand;
  uint64_t counter_and_next[2] = {0, 0};

  select_entry(machine, counter_and_next, machine->core->slot_counters + SLOT_POWERS, 1, digit);
  select_entry(machine, power, (const uint64_t *)sealed_slot(machine, SLOT_POWERS),
               machine->modulus.limbs, digit);
  unseal(power, power, machine->size, counter_and_next[0]);
  for (uint32_t i = 0; i < machine->core->geometry.digit_bits; i++) square(machine);
  multiply_by(machine, power);
}

static bool accumulator_is_zero(const struct machine *machine) {
  uint64_t any = 0;

  for (size_t i = 0; i < machine->modulus.limbs; i++) any |= machine->accumulator[i];
  return made_public(mask_if_zero(any) & 1);
}

static uint32_t compute(struct machine *machine, const struct instruction *instruction,
                        uint32_t repeat) {
  const struct geometry *geometry = &machine->core->geometry;
  const uint32_t argument = instruction->argument;
  const uint32_t limbs = machine->modulus.limbs;
  uint64_t *accumulator = machine->accumulator;
  uint64_t *slot = variable(machine, instruction->slot < SLOT_POWERS ? instruction->slot : 0);

  switch (instruction->opcode) {
    case OP_LOAD:
      copy_limbs(accumulator, slot, machine->size);
      break;
    case OP_STORE:
      if (instruction->slot < SLOT_POWERS)
        copy_limbs(slot, accumulator, machine->size);
      else
        seal(machine, instruction->slot, accumulator, machine->size);
      break;
    case OP_MULTIPLY:
      multiply_by(machine, slot);
      break;
    case OP_SQUARE:
      square(machine);
      break;
    case OP_SUBTRACT:
      pudica_bignum_subtract(accumulator, accumulator, slot, &machine->modulus);
      break;
    case OP_ADD:
      pudica_bignum_add(accumulator, accumulator, slot, &machine->modulus);
      break;
    case OP_MODULUS:
      copy_limbs(variable(machine, SLOT_MODULUS), accumulator, machine->size);
      machine->core->modulus = NULL;
      take_up_modulus(machine);
      break;
    case OP_PUBLIC_MODULUS:
      machine->core->modulus = &geometry->moduli[argument];
      take_up_modulus(machine);
      break;
    case OP_POWER_OF_TWO:
      for (uint32_t i = 0; i < limbs; i++)
        accumulator[i] = (uint64_t)(i == argument / 64) << (argument % 64);
      break;
    case OP_RECOMBINE:
      pudica_bignum_multiply_add(accumulator, slot, slot + limbs, &machine->modulus);
      copy_limbs(slot, machine->modulus.product, 2 * (size_t)machine->size);
      break;
    case OP_SECRET_POWER:
      secret_power(machine, digit_of(machine, slot, repeat));
      break;
    case OP_PUBLIC_POWER:
      square(machine);
      if ((bytes_at(machine, argument)[repeat / 8] >> (repeat % 8)) & 1) multiply_by(machine, slot);
      break;
    case OP_SELECT:
      select_entry(machine, accumulator,
                   geometry->table + ((size_t)(argument >> 16) * geometry->block_size / 8), limbs,
                   digit_of(machine, slot, argument & 0xffff));
      break;
    case OP_REDUCE: /* Values are always below M here. */
      break;
    default:
      return STEP_FAULT;
  }
  return PUDICA_OK;
}

static bool writing_root_matches(const struct machine *machine, const uint8_t *check) {
  pudica_aes_derive(&machine->core->sealings[SEALING_CHECK], WRITING_ROOT, CIPHER_KEY);
  return made_public(pudica_aes_key_starts_with(check));
}

/* The instructions that work on a record. */
static uint32_t use_record(struct machine *machine, const struct instruction *instruction) {
  const struct sealing *sealing = &machine->core->sealings[instruction->slot];
  const uint32_t offset = instruction->argument & 0xffff, size = instruction->argument >> 16;
  const enum root root = instruction->slot == SEALING_OUTPUT ? WRITING_ROOT : READING_ROOT;
  uint8_t *record = bytes_at(machine, sealing->start);
  uint8_t *private_part = bytes_at(machine, sealing->private_part);

  switch (instruction->opcode) {
    case OP_FETCH:
      pudica_aes_derive(sealing, root, CIPHER_KEY);
      pudica_aes_ctr(machine->accumulator, private_part + offset, size, 0, offset / 16);
      return PUDICA_OK;
    case OP_PUT:
      pudica_aes_derive(sealing, root, CIPHER_KEY);
      encrypt(private_part + offset, machine->accumulator, size, 0, offset / 16);
      return PUDICA_OK;
    case OP_OPEN:
      pudica_aes_derive(sealing, root, MAC_KEY);
      return made_public(pudica_aes_tag_matches(record, sealing->tag - sealing->start))
                 ? PUDICA_OK
                 : instruction->argument;
    case OP_TAG:
      pudica_aes_derive(sealing, root, MAC_KEY);
      pudica_aes_append_tag(record, sealing->tag - sealing->start);
      MAKE_PUBLIC(bytes_at(machine, sealing->tag), PUDICA_TAG_SIZE);
      return PUDICA_OK;
    case OP_NEXT_MASTER:
      pudica_aes_derive(sealing, root, CIPHER_KEY);
      pudica_aes_unseal_writing_root(private_part);
      return writing_root_matches(machine, record + sizeof(struct pudica_record_header))
                 ? PUDICA_OK
                 : PUDICA_BAD_KEY;
    default:
      return STEP_FAULT;
  }
}

static uint32_t execute(struct machine *machine, const struct instruction *instruction,
                        uint32_t repeat) {
  const uint32_t offset = instruction->argument & 0xffff, size = instruction->argument >> 16;

  if (instruction->opcode < OP_REQUIRE_ZERO) return compute(machine, instruction, repeat);
  switch (instruction->opcode) {
    case OP_REQUIRE_ZERO:
      return accumulator_is_zero(machine) ? PUDICA_OK : instruction->argument;
    case OP_REQUIRE_NONZERO:
      return accumulator_is_zero(machine) ? instruction->argument : PUDICA_OK;
    case OP_PUBLIC:
      copy_limbs(machine->accumulator, bytes_at(machine, offset), size);
      return PUDICA_OK;
    case OP_RELEASE:
      copy_limbs(bytes_at(machine, offset), machine->accumulator, size);
      MAKE_PUBLIC(bytes_at(machine, offset), size);
      return PUDICA_OK;
    case OP_INVERT:
      pudica_bignum_invert(machine->accumulator, machine->accumulator,
                           variable(machine, instruction->slot), &machine->modulus);
      return PUDICA_OK;
    case OP_TRANSPORT:
      pudica_aes_extract_reading_root(variable(machine, instruction->slot));
      return PUDICA_OK;
    default:
      return use_record(machine, instruction);
  }
}

static uint32_t execute_units(struct machine *machine, const struct step *step) {
  const struct instruction *instruction = step->next;
  uint32_t repeats = step->repeats;

  for (uint32_t units = step->units; units > 0; units--) {
    uint32_t status;

    if (!repeats) repeats = (++instruction)->count;
    status = execute(machine, instruction, --repeats);
    if (status != PUDICA_OK) return status;
  }
  return PUDICA_OK;
}

/* Called by the frame alone, which wipes whatever this leaves behind. */
uint32_t pudica_portable_machine(struct pudica_core *core) {
  const struct step *step = &core->step;
  const uint32_t size = core->geometry.field_size;
  const size_t all_variables = (size_t)core->geometry.variables * size;
  struct machine machine = {
      .core = core,
      .accumulator = core->arena.variables,
      .modulus = {.product = core->arena.product, .limbs = size / 8, .adx = step->flags & FLAG_ADX},
      .counter = step->counter,
      .size = size,
  };
  uint32_t status;

  pudica_aes_begin();
  if (!writing_root_matches(&machine, core->master.check)) return PUDICA_KEY_LOST;
  pudica_aes_derive(&core->sealings[SEALING_CHECKPOINT], READING_ROOT, CIPHER_KEY);
  pudica_aes_keep_checkpoint_key();
  if (step->flags & FLAG_RESUME)
    unseal(core->arena.variables, core->checkpoint, all_variables, core->slot_counters[0]);
  else
    core->modulus = NULL;
  take_up_modulus(&machine);

  status = execute_units(&machine, step);
  if (status == PUDICA_OK && step->flags & FLAG_SUSPEND)
    seal(&machine, 0, core->arena.variables, all_variables);
  return status;
}
