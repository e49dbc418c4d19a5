// Which tasks go to a core together, and what they cost there.
#pragma once

#include <span>

#include "signer/task.h"

namespace pudica {

// A group saves hand-overs and fills the engine's runs, but a newcomer waits for all of it. This
// is about what one RSA-2048 signature takes.
inline constexpr uint64_t kGroupCostNs = 1'000'000;

// Tasks of one kind have the same operation and key type.
int kind_of(const Task& task);

bool signs_on_a_curve(const Task& task);

// An estimate, from what its key's tasks have lately taken, alone or in groups.
uint64_t cost_ns(const Task& task);

// How many tasks of this kind share one run, in an engine that has `columns` for curves.
size_t run_width(const Task& task, size_t columns);

// Corrects the estimates from a group that has kept a core busy for so long.
void learn_costs(std::span<const Task* const> group, Clock::duration busy);

// Picks the tasks of one group: whole runs up to kGroupCostNs, and at least one run.
class GroupRule {
 public:
  // More than `share` tasks would leave another core idle.
  GroupRule(const Task& first, size_t width, size_t share);

  [[nodiscard]] size_t most() const { return most_; }

  // Whether the task may join those that were let in before. Ask about the first one too.
  bool lets_in(const Task& task);

 private:
  int kind_;
  size_t most_;
  bool is_first_ = true;
  uint64_t hashing_ns_ = 0;
};

}  // namespace pudica
