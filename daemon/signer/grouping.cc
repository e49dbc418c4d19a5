#include "signer/grouping.h"

#include <algorithm>
#include <utility>

#include "shared/key_types/table.h"
#include "signer/helper.h"

namespace pudica {
namespace {

using std::chrono::nanoseconds;

// Only a start: each group corrects it.
uint64_t first_cost_ns(const KeyType* type) {
  constexpr std::chrono::microseconds kOtherJob(40);
  return nanoseconds(type != nullptr ? type->cost : kOtherJob).count();
}

uint64_t cost_of(const SealedKey& key) { return key.cost_ns.load(std::memory_order_relaxed); }

// The engine hashes a whole message four times, which can take far longer than signing it.
uint64_t hashing_ns(const Task& task) {
  constexpr uint64_t kNsPerByte = 10;
  return task.operation == PUDICA_EDDSA ? kNsPerByte * task.input.size() : 0;
}

size_t in_whole_runs(size_t tasks, size_t width) { return (tasks + width - 1) / width * width; }

}  // namespace

SealedKey::SealedKey(std::string sealed_record)
    : record(std::move(sealed_record)),
      type(key_type_of_record(record)),
      cost_ns(first_cost_ns(type)) {}

int kind_of(const Task& task) {
  return (static_cast<int>(task.operation) << 8) +
         (task.key->type != nullptr ? task.key->type->shape : 0);
}

uint64_t cost_ns(const Task& task) { return cost_of(*task.key) + hashing_ns(task); }

bool signs_on_a_curve(const Task& task) {
  return task.operation == PUDICA_ECDSA || task.operation == PUDICA_EDDSA;
}

size_t run_width(const Task& task, size_t columns) { return signs_on_a_curve(task) ? columns : 1; }

// A moving average that one stall cannot run away with.
void learn_costs(std::span<const Task* const> group, Clock::duration busy) {
  const uint64_t total = nanoseconds(busy).count();
  uint64_t hashing = 0;
  for (const Task* task : group) hashing += hashing_ns(*task);
  if (hashing > cost_of(*group[0]->key) * group.size() / 4) return;

  for (auto task = group.begin(); task != group.end(); ++task) {
    const SealedKey& key = *(*task)->key;
    const auto has_key = [&key](const Task* other) { return other->key.get() == &key; };
    if (std::any_of(group.begin(), task, has_key)) continue;
    const uint64_t cost = cost_of(key);
    const auto sample = std::clamp<uint64_t>(total / group.size(), 1000, 4 * cost);
    key.cost_ns.store((7 * cost + sample) / 8, std::memory_order_relaxed);
  }
}

GroupRule::GroupRule(const Task& first, size_t width, size_t share) : kind_(kind_of(first)) {
  const size_t runs = std::max<uint64_t>(1, kGroupCostNs / cost_of(*first.key) / width);
  most_ = std::min({runs * width, in_whole_runs(share, width), Helper::kMaxJobs});
}

bool GroupRule::lets_in(const Task& task) {
  const uint64_t hashing = hashing_ns_ + hashing_ns(task);
  const bool fits = kind_of(task) == kind_ && hashing <= kGroupCostNs / 4;
  if (!std::exchange(is_first_, false) && !fits) return false;
  hashing_ns_ = hashing;
  return true;
}

}  // namespace pudica
