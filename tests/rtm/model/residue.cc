#include "rtm/model/residue.h"

#include <algorithm>
#include <bit>

#include "engine/machine/core.h"

namespace pudica::rtm {
namespace {

constexpr size_t kKeyXmmOffset = kXmmOffset + (14 * kXmmSize);
constexpr size_t kMmxSlotSize = 16;

bool vectors_hold_news(const VectorState& now, VectorState before) {
  // The key was fetched before the transaction began, and must be gone all the same.
  std::fill(&before[kKeyXmmOffset], &before[kXmmEnd], 0);
  for (size_t i = kXmmOffset; i < now.size(); ++i) {
    const bool is_register = i < kXmmEnd || i >= kExtendedOffset;
    if (is_register && now[i] != 0 && now[i] != before[i]) return true;
  }
  return false;
}

// Counts and addresses stay below 2^47.
bool general_registers_hold_news(user_regs_struct now, const user_regs_struct& before) {
  now.rbx = now.rbp = 0;  // The frame's own pointers, and after it whatever its caller had there.
  using Words = std::array<uint64_t, sizeof now / sizeof(uint64_t)>;
  const auto old = std::bit_cast<Words>(before);
  return std::ranges::any_of(std::bit_cast<Words>(now), [&](uint64_t word) {
    return word >> 47 != 0 && std::ranges::count(old, word) == 0;
  });
}

}  // namespace

std::set<std::string> find_residue(const leak::Needles& needles, leak::ProcessMemory& memory,
                                   const Thread& thread, const Beginning& beginning,
                                   bool key_in_transit) {
  std::set<std::string> found;
  const auto search = [&](leak::Bytes bytes, const std::string& place) {
    needles.search(bytes, [&](const std::string& name, size_t) { found.insert(place + name); });
  };

  memory.sweep([&](uint64_t, leak::Bytes bytes) { search(bytes, "memory: "); });
  const auto bytes = memory.get<std::array<uint8_t, sizeof(arena)>>(beginning.core());
  if (std::ranges::max(bytes) != 0) found.insert("memory: the arena is not zero");

  VectorState vectors = thread.vector_state();
  std::fill_n(&vectors[kMmxOffset], 4 * kMmxSlotSize, 0);
  if (key_in_transit) std::fill(&vectors[kKeyXmmOffset], &vectors[kXmmEnd], 0);
  search(vectors, "registers: ");
  if (vectors_hold_news(vectors, beginning.vector_state)) {
    found.insert("registers: a vector or mask is not zero");
  }
  if (general_registers_hold_news(thread.registers, beginning.registers)) {
    found.insert("registers: a general register holds a wide value");
  }
  return found;
}

}  // namespace pudica::rtm
