// Runs in a test guest, and talks to /dev/pudica without the daemon.
#pragma once

#include <cstdint>
#include <span>

#include "module/uapi.h"

namespace probe {

// 0, or the errno.
int call(int device, unsigned long command, void* request);

pudica_ioc_state state_of(int device);

// One job for the key that the module holds, with the best engine and without transactions.
pudica_ioc_run batch_for(int device, pudica_ioc_job& job);

pudica_ioc_job job_for(uint32_t operation, std::span<const uint8_t> key,
                       std::span<const uint8_t> input, std::span<uint8_t> output);

// Tries to read and to take the debug registers through ptrace and perf, and prints what happened.
void try_debugging();

// Returns a descriptor that occupies one breakpoint slot of CPU 0, or minus the errno.
int take_breakpoint();

// Opens the hardware event with which PEBS samples XMM15. Returns a descriptor, or minus the errno.
int take_counter();

// Sends malformed requests. Returns false, and says why, if one is accepted.
bool fuzz(int device, uint64_t seed, int rounds);

}  // namespace probe
