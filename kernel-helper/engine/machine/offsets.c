// SPDX-License-Identifier: MIT
#include "offsets.h"

#include "core.h"
#include "montgomery.h"

#define AT(type, member, offset) _Static_assert(offsetof(struct type, member) == (offset), #member)

AT(instruction, opcode, INSTRUCTION_OPCODE);
AT(instruction, slot, INSTRUCTION_SLOT);
AT(instruction, count, INSTRUCTION_COUNT);
AT(instruction, argument, INSTRUCTION_ARGUMENT);
AT(sealing, kdf_input, SEALING_KDF_INPUT);
AT(sealing, kdf_size, SEALING_KDF_SIZE);
AT(sealing, start, SEALING_START);
AT(sealing, private_part, SEALING_PRIVATE);
AT(sealing, tag, SEALING_TAG);
AT(modulus, value, MODULUS_VALUE);
AT(modulus, negated_inverse, MODULUS_NEGATED_INVERSE);
AT(modulus, product, MODULUS_PRODUCT);
AT(modulus, limbs, MODULUS_LIMBS);
AT(public_modulus, limbs, PUBLIC_MODULUS_LIMBS);
AT(public_modulus, fold, PUBLIC_MODULUS_FOLD);
AT(public_modulus, negated_inverse, PUBLIC_MODULUS_NEGATED_INVERSE);
AT(public_modulus, words, PUBLIC_MODULUS_WORDS);
AT(public_modulus, negated_word_inverse, PUBLIC_MODULUS_NEGATED_WORD_INVERSE);
AT(public_modulus, form, PUBLIC_MODULUS_FORM);
AT(pudica_core, arena, CORE_ARENA);
AT(pudica_core, arena.stack, CORE_STACK);
AT(pudica_core, slot_counters, CORE_SLOT_COUNTERS);
AT(pudica_core, modulus, CORE_MODULUS);
AT(pudica_core, checkpoint, CORE_CHECKPOINT);
AT(pudica_core, step.next, CORE_NEXT);
AT(pudica_core, step.repeats, CORE_REPEATS);
AT(pudica_core, step.units, CORE_UNITS);
AT(pudica_core, step.flags, CORE_FLAGS);
AT(pudica_core, step.read_ranges, CORE_READ_RANGES);
AT(pudica_core, step.counter, CORE_COUNTER);
AT(pudica_core, step.writes, CORE_WRITES);
AT(pudica_core, step.reads, CORE_READS);
AT(pudica_core, geometry.nth_lane, CORE_NTH_LANE);
AT(pudica_core, geometry.limb_masks, CORE_LIMB_MASKS);
AT(pudica_core, geometry.last_lane, CORE_LAST_LANE);
AT(pudica_core, geometry.lane_bit, CORE_LANE_BIT);
AT(pudica_core, geometry.job_bit, CORE_JOB_BIT);
AT(pudica_core, geometry.column, CORE_COLUMN);
AT(pudica_core, geometry.share, CORE_SHARE);
AT(pudica_core, geometry.share_bit, CORE_SHARE_BIT);
AT(pudica_core, geometry.first_entry, CORE_FIRST_ENTRY);
AT(pudica_core, geometry.table, CORE_TABLE);
AT(pudica_core, geometry.moduli, CORE_MODULI);
AT(pudica_core, geometry.field_size, CORE_FIELD_SIZE);
AT(pudica_core, geometry.lanes, CORE_LANES);
AT(pudica_core, geometry.used_lanes, CORE_USED_LANES);
AT(pudica_core, geometry.spare_bits, CORE_SPARE_BITS);
AT(pudica_core, geometry.block_size, CORE_BLOCK_SIZE);
AT(pudica_core, geometry.digit_bits, CORE_DIGIT_BITS);
AT(pudica_core, geometry.shares, CORE_SHARES);
AT(pudica_core, sealings, CORE_SEALINGS);
AT(pudica_core, master, CORE_MASTER);
_Static_assert(sizeof(struct instruction) == INSTRUCTION_SIZE, "instruction");
_Static_assert(sizeof(struct sealing) == SEALING_SIZE, "sealing");
_Static_assert(sizeof(struct public_modulus) == PUBLIC_MODULUS_SIZE, "public modulus");
_Static_assert(sizeof(struct arena) == CORE_ARENA_END, "arena");
_Static_assert(STEP_BAD_KEY == PUDICA_BAD_KEY && STEP_FAULT == PUDICA_FAULT &&
                   STEP_KEY_LOST == PUDICA_KEY_LOST,
               "status");
