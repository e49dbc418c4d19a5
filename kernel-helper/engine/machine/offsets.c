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
AT(pudica_core, arena, CORE_ARENA);
AT(pudica_core, arena.stack, CORE_STACK);
AT(pudica_core, slot_counters, CORE_SLOT_COUNTERS);
AT(pudica_core, checkpoint, CORE_CHECKPOINT);
AT(pudica_core, step.next, CORE_NEXT);
AT(pudica_core, step.repeats, CORE_REPEATS);
AT(pudica_core, step.units, CORE_UNITS);
AT(pudica_core, step.flags, CORE_FLAGS);
AT(pudica_core, step.read_ranges, CORE_READ_RANGES);
AT(pudica_core, step.counter, CORE_COUNTER);
AT(pudica_core, step.writes, CORE_WRITES);
AT(pudica_core, step.reads, CORE_READS);
AT(pudica_core, geometry.first_lane, CORE_FIRST_LANE);
AT(pudica_core, geometry.last_lane, CORE_LAST_LANE);
AT(pudica_core, geometry.lane_bit, CORE_LANE_BIT);
AT(pudica_core, geometry.column, CORE_COLUMN);
AT(pudica_core, geometry.table, CORE_TABLE);
AT(pudica_core, geometry.width, CORE_WIDTH);
AT(pudica_core, geometry.lanes, CORE_LANES);
AT(pudica_core, geometry.used_lanes, CORE_USED_LANES);
AT(pudica_core, geometry.spare_bits, CORE_SPARE_BITS);
AT(pudica_core, sealings, CORE_SEALINGS);
AT(pudica_core, master, CORE_MASTER);
_Static_assert(sizeof(struct instruction) == INSTRUCTION_SIZE, "instruction");
_Static_assert(sizeof(struct sealing) == SEALING_SIZE, "sealing");
_Static_assert(sizeof(struct arena) == CORE_ARENA_END, "arena");
_Static_assert(STEP_BAD_KEY == PUDICA_BAD_KEY && STEP_FAULT == PUDICA_FAULT &&
                   STEP_KEY_LOST == PUDICA_KEY_LOST,
               "status");
