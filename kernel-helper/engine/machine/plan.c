// SPDX-License-Identifier: MIT
#include "plan.h"

#include "bytes.h"
#include "interpreter.h"

/*
 * A transaction aborts when a line that it wrote leaves L1, so it must not stream a large table
 * through there.
 */
#define TABLE_BYTES_PER_TRANSACTION 10240

void pudica_plan_estimate_costs(struct pudica_core *core) {
  const struct costs cost = core->interpreter->costs(core);
  uint32_t *cycles = core->unit_cycles;

  for (uint32_t opcode = 0; opcode < OPCODES; opcode++) cycles[opcode] = cost.slot;
  cycles[OP_MULTIPLY] = cycles[OP_RECOMBINE] = cost.slot + cost.multiply;
  cycles[OP_SQUARE] = cost.square;
  cycles[OP_ADD] = cycles[OP_SUBTRACT] = cost.slot + cost.add;
  cycles[OP_SECRET_POWER] =
      (core->geometry.digit_bits * cost.square) + cost.scan + cycles[OP_MULTIPLY];
  cycles[OP_PUBLIC_POWER] = cost.square + (cost.multiply / 2);
  cycles[OP_SELECT] = cost.select;
  cycles[OP_LADDER] = cost.multiply;
  cycles[OP_INVERT] = 280 * core->geometry.field_size;
  cycles[OP_FETCH] = cycles[OP_PUT] = cycles[OP_NEXT_MASTER] = cost.cipher;
  cycles[OP_OPEN] = cycles[OP_TAG] = cycles[OP_TRANSPORT] = cost.mac;
  core->step_overhead = cost.overhead;
  core->known.count = 0;
}

/* Lists every line that the step touches. Code comes first, as L1 need not keep it as data. */
static void list_lines(struct pudica_core *core, const struct plan *plan) {
  const struct geometry *geometry = &core->geometry;
  const uint8_t *table = (const uint8_t *)geometry->table;
  const uint8_t *bytes = (const uint8_t *)core;
  /* A masked load of a field spans the widest one, and may fetch the lines that it skips. */
  const size_t overhang = PUDICA_FIELD_MAX;
  const size_t jobs = geometry->jobs;
  struct step *step = &core->step;

  step->read_ranges = 0;
  core->interpreter->list_own_lines(core);
  for (size_t i = 0; i < COUNT_OF(plan->blocks) && plan->blocks[i].end; i++)
    add_read(step, table + plan->blocks[i].first, table + plan->blocks[i].end);
  if (geometry->moduli) add_read(step, geometry->moduli, geometry->moduli + PUBLIC_MODULI);
  add_read(step, step->next, core->program.instructions + plan->end.instruction + 1);
  add_read(step, &core->step, bytes + CORE_OFFSET(key) + (jobs * core->key_size) + overhang);
  add_read(step, core->input, bytes + CORE_OFFSET(input) + core->input_size + overhang);
}

/* Takes in the table's block, unless a transaction could not hold it too. */
static bool admit_block(const struct pudica_core *core, struct blocks blocks[2], uint32_t block) {
  const uint32_t size = core->geometry.block_size;
  const uint32_t offset = block * size;
  const uint32_t taken = blocks[0].end - blocks[0].first + blocks[1].end - blocks[1].first;

  if (!core->settings.transactions) return true;
  if (taken && taken + size > TABLE_BYTES_PER_TRANSACTION) return false;
  for (size_t i = 0; i < 2; i++) {
    if (!blocks[i].end) blocks[i] = (struct blocks){offset, offset};
    if (blocks[i].end != offset) continue;
    blocks[i].end += size;
    return true;
  }
  return false;
}

static uint32_t step_flags(const struct pudica_core *core, struct cursor start, struct cursor end) {
  const bool last = end.instruction == core->program.length;
  uint32_t flags = last ? core->program.recipe.last_flags : FLAG_SUSPEND;

  if (start.instruction || start.repeats_done) flags |= FLAG_RESUME;
  if (core->settings.transactions) flags |= FLAG_TRANSACTION;
  if (core->settings.features & PUDICA_CPU_AVX) flags |= FLAG_AVX;
  if (core->settings.features & PUDICA_CPU_ADX) flags |= FLAG_ADX;
  if (core->settings.features & PUDICA_CPU_VAES) flags |= FLAG_VAES;
  return flags;
}

/* The interpreter refuses an unknown opcode. */
static uint32_t cycles_of_unit(const struct pudica_core *core, const struct instruction *of) {
  return of->opcode < OPCODES ? core->unit_cycles[of->opcode] : 1;
}

static uint32_t cycles_after_last_cut(const struct pudica_core *core, const struct act *act) {
  const struct program *program = &core->program;
  uint32_t cycles = 0;

  for (uint32_t i = act->last_cut; i < act->end; i++)
    cycles += program->instructions[i].count * cycles_of_unit(core, &program->instructions[i]);
  return cycles;
}

static struct plan fill_budget(const struct pudica_core *core, struct cursor start) {
  const struct program *program = &core->program;
  const struct act *act = &program->acts[start.instruction >= program->acts[0].end];
  struct plan plan = {.start = start, .end = start, .cycles = core->step_overhead};
  uint32_t budget = core->budget;

  for (; plan.end.instruction < act->end; plan.end.instruction++) {
    const struct instruction *next = &program->instructions[plan.end.instruction];
    const uint32_t cycles = cycles_of_unit(core, next);
    const uint32_t left = next->count - plan.end.repeats_done;
    uint32_t taken = left;

    if (next->opcode == OP_SELECT && !admit_block(core, plan.blocks, next->argument >> 16)) break;
    if (plan.end.instruction == act->last_cut) {
      if (plan.units && plan.cycles + cycles_after_last_cut(core, act) > budget) break;
      budget = ~0U;
    }
    if (plan.cycles + (left * cycles) > budget)
      taken = plan.cycles < budget ? (budget - plan.cycles) / cycles : 0;
    if (!plan.units && !taken) taken = 1;
    plan.units += taken;
    plan.cycles += taken * cycles;
    plan.end.repeats_done += taken;
    if (taken < left) break;
    plan.end.repeats_done = 0;
  }
  return plan;
}

static struct plan recall_or_fill(struct pudica_core *core, struct cursor start) {
  struct known_plans *known = &core->known;
  struct plan plan;

  if (known->budget != core->budget || known->transactions != core->settings.transactions) {
    known->budget = core->budget;
    known->transactions = core->settings.transactions;
    known->count = 0;
  }
  for (uint32_t i = 0; i < known->count; i++) {
    const struct cursor known_start = known->plans[i].start;

    if (known_start.instruction == start.instruction &&
        known_start.repeats_done == start.repeats_done)
      return known->plans[i];
  }
  plan = fill_budget(core, start);
  if (known->count < KNOWN_PLANS_MAX) known->plans[known->count++] = plan;
  return plan;
}

struct plan pudica_plan_step(struct pudica_core *core, struct cursor start) {
  const struct plan plan = recall_or_fill(core, start);

  core->step.next = &core->program.instructions[start.instruction];
  core->step.repeats = core->step.next->count - start.repeats_done;
  core->step.units = plan.units;
  core->step.flags = step_flags(core, start, plan.end);
  if (core->settings.transactions) list_lines(core, &plan);
  return plan;
}
