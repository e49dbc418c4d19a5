#include "observe/refusal_sums.h"

#include <algorithm>

namespace pudica::observe {
namespace {

using std::chrono::seconds;

constexpr seconds kLongestPeriod{60};
constexpr size_t kLongestText = 512;  // that a sum holds on to

std::string shortened(std::string_view text) { return std::string(text.substr(0, kLongestText)); }

}  // namespace

RefusalSums::Kind RefusalSums::kind_of(const audit::Event& event) const {
  Kind kind{std::string(event.who), shortened(event.action), shortened(event.key),
            shortened(event.outcome)};
  if (sums_.contains(kind)) return kind;
  const auto caller = kinds_per_caller_.find(kind.who);
  if (caller != kinds_per_caller_.end() && caller->second >= kKindsPerCaller) kind.key = "*";
  if (sums_.size() >= kKinds && !sums_.contains(kind)) kind.who = kind.key = "*";
  return kind;
}

bool RefusalSums::add(const audit::Event& event, Time now) {
  const auto [entry, is_new] = sums_.try_emplace(kind_of(event));
  Sum& sum = entry->second;
  if (is_new) {
    ++kinds_per_caller_[entry->first.who];
    sum.due = now;
  }
  if (sum.count++ == 0) {
    sum.since = audit::record_time_now();
    sum.key_uid = shortened(event.key_uid);
    sum.digest = shortened(event.digest);
    sum.detail = shortened(event.detail);
    sum.address = event.address;
    sum.serial = shortened(event.serial);
  }
  if (sum.address != event.address) sum.address = "*";
  if (sum.serial != event.serial) sum.serial = "*";
  return is_new;
}

std::vector<audit::RecordBody> RefusalSums::take_due(Time now) {
  std::vector<audit::RecordBody> records;
  const bool early = now == Time::max();
  for (auto entry = sums_.begin(); entry != sums_.end();) {
    auto& [kind, sum] = *entry;
    const bool due = sum.due <= now;
    const bool quiet = sum.count == 0;
    if (due && !quiet) {
      records.emplace_back("refusal",
                           audit::Event{kind.who, kind.action, kind.key, sum.key_uid, sum.digest,
                                        sum.detail, kind.outcome, sum.address, sum.serial});
      records.back().add("count", sum.count).add("since", sum.since);
      sum.count = 0;
    }
    if (!due || early) {
      ++entry;
    } else if (quiet && sum.period == kLongestPeriod) {
      if (--kinds_per_caller_[kind.who] == 0) kinds_per_caller_.erase(kind.who);
      entry = sums_.erase(entry);
    } else {
      sum.period = std::clamp(2 * sum.period, seconds(1), kLongestPeriod);
      sum.due = now + sum.period;
      ++entry;
    }
  }
  return records;
}

}  // namespace pudica::observe
