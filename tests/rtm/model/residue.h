// Looks for what a step has left behind, in memory and in its thread's registers.
#pragma once

#include <set>
#include <string>

#include "leak/scanner/needles.h"
#include "rtm/model/thread.h"

namespace pudica::rtm {

// The state that an abort goes back to.
struct Beginning {
  user_regs_struct registers;
  VectorState vector_state;

  // The frame keeps it in RBX.
  [[nodiscard]] uint64_t core() const { return registers.rbx; }
};

// Known secrets are sought by their fragments. Intermediate results cannot be known, so the arena
// must also be zero, and no register may hold anything new that could be a limb. MM0-MM3, where the
// master key lives, are exempt. So are XMM14 and XMM15 if a new one is on its way there.
std::set<std::string> find_residue(const leak::Needles& needles, leak::ProcessMemory& memory,
                                   const Thread& thread, const Beginning& beginning,
                                   bool key_in_transit);

}  // namespace pudica::rtm
