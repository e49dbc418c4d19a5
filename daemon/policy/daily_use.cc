#include "policy/daily_use.h"

#include <algorithm>

#include "pudica/v1/stored_key.pb.h"

namespace pudica::policy {
namespace {

using v1::stored::DailyUse;

constexpr int kRememberedDays = 32;

}  // namespace

void turn_to_day(DailyUse& use, int64_t today, int64_t first_day) {
  if (use.ByteSizeLong() == 0) {
    use.set_day(today);
    use.set_forgotten_day(std::min(today, first_day) - 1);
  }
  if (!use.has_forgotten_day()) use.set_forgotten_day(use.day() - 1);
  if (use.day() == today) return;

  auto& others = *use.mutable_other_days();
  const auto known = std::find_if(others.begin(), others.end(),
                                  [today](const auto& other) { return other.day() == today; });
  uint64_t reserved = 0;
  if (known != others.end()) {
    reserved = known->reserved();
    others.erase(known);
  } else if (today <= use.forgotten_day()) {
    // Today's allowance may have been given, so today shares the last count. Tomorrow has its own.
    use.set_forgotten_day(today);
    return;
  }
  DailyUse::Day& last = *others.Add();
  last.set_day(use.day());
  last.set_reserved(use.reserved());
  use.set_day(today);
  use.set_reserved(reserved);

  if (others.size() <= kRememberedDays) return;
  // A day that is yet to come was charged by a wrong clock, and is simply dropped.
  const int64_t oldest = others.begin()->day();
  if (oldest < today) use.set_forgotten_day(std::max(use.forgotten_day(), oldest));
  others.erase(others.begin());
}

void give_back(DailyUse& use, int64_t day, uint64_t count) {
  const auto lower = [&](auto& counted) {
    if (counted.day() != day) return;
    counted.set_reserved(counted.reserved() - std::min(counted.reserved(), count));
  };
  lower(use);
  for (DailyUse::Day& other : *use.mutable_other_days()) lower(other);
}

uint64_t next_block(uint64_t cap, uint64_t reserved, bool commits_wear_a_tpm) {
  const uint64_t least = std::max<uint64_t>(1, cap / 100);
  // Blocks that double, up to a quarter, make ten commits of a cap at most.
  const uint64_t block =
      commits_wear_a_tpm ? std::clamp(reserved, least, std::max(least, cap / 4)) : least;
  return std::min(block, cap - std::min(cap, reserved));
}

}  // namespace pudica::policy
