#include "observe/audit_summaries.h"

#include "shared/base/text.h"

namespace pudica::observe {

void UseSummaries::add(const audit::Event& event) {
  const auto kind = std::tie(event.who, event.action, event.key, event.key_uid, event.detail,
                             event.address, event.serial);
  auto entry = sums_.find(kind);
  if (entry == sums_.end()) entry = sums_.try_emplace(Kind(kind)).first;
  entry->second.digests.add(event.digest);
}

void UseSummaries::merge(UseSummaries&& other) {
  sums_.merge(other.sums_);  // It leaves the kinds that are here already.
  for (const auto& [kind, sum] : other.sums_) sums_.at(kind).digests.add(sum.digests);
}

std::vector<audit::RecordBody> UseSummaries::take() {
  std::vector<audit::RecordBody> records;
  for (const auto& [kind, sum] : std::exchange(sums_, {})) {
    const auto& [who, action, key, key_uid, detail, address, serial] = kind;
    records
        .emplace_back("summary",
                      audit::Event{who, action, key, key_uid, "", detail, "OK", address, serial})
        .add("count", sum.digests.count())
        .add("since", sum.since)
        .add("digests", to_hex(sum.digests.product()));
  }
  return records;
}

}  // namespace pudica::observe
