/* The routines of frame.S. */
#ifndef PUDICA_PEAPODS_RUNTIME_FRAME_H
#define PUDICA_PEAPODS_RUNTIME_FRAME_H

/* Beside the engine's flags of a step: there are ZMM and mask registers to clear. */
#define FLAG_ZMM 0x10000

#ifndef __ASSEMBLER__

#include "engine/machine/core.h"

extern const uint8_t pudica_pod_code[], pudica_pod_code_end[];

/* Calls the second inside the engine's frame, which engine/machine/frame.h describes. */
uint32_t pudica_pod_step(struct pudica_core* core);
uint32_t pudica_pod_machine(struct pudica_core* core);

void pudica_pod_clear_vectors(uint32_t flags);

/* A stack that is switched to holds this many registers, and then the address to go on at. */
#define SWITCH_REGISTERS 6

/* Leaves the stack pointer in `*from` and goes on at `to`. No general register carries a value
 * over. */
void pudica_pod_switch(void** from, void* to);

/* For pudica_pod_cpuid. Returns EAX to EDX. */
const uint32_t* pudica_pod_ask_cpuid(uint32_t leaf, uint32_t subleaf);

#endif

#endif
