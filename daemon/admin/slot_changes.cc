#include "admin/slot_changes.h"

#include <algorithm>

#include "shared/base/text.h"
#include "store/next_header.h"
#include "unseal/consent.h"
#include "unseal/open_header.h"

namespace pudica::admin {

Result<std::string> consenting_slot(const store::Header& current, std::string_view next,
                                    std::string_view consent) {
  if (const std::optional<store::Header> decoded = store::decode_header(next)) {
    PUDICA_TRY(store::check_next_revision(*decoded, current));
  }
  const std::vector<unseal::SlotInfo> slots = unseal::list_slots(current.bytes);
  if (!unseal::has_split_slot(slots)) return std::string();
  for (const unseal::SlotInfo& slot : slots) {
    if (slot.split && unseal::is_consent(slot.split->consent_key, next, consent)) return slot.name;
  }
  return unseal::shares_needed();
}

std::string slots_only_in(std::string_view header, std::string_view other) {
  const std::vector<unseal::SlotInfo> others = unseal::list_slots(other);
  std::vector<std::string> names;
  for (const unseal::SlotInfo& slot : unseal::list_slots(header)) {
    if (std::ranges::count(others, slot) > 0) continue;
    names.push_back(quote(slot.name));
    if (slot.split) names.back() += cat(" (", unseal::describe_split(*slot.split), " shares)");
  }
  return names.empty() ? "" : cat("slot ", join(names, ", "));
}

std::vector<std::string> slots_beside_split(std::string_view header) {
  const std::vector<unseal::SlotInfo> slots = unseal::list_slots(header);
  if (!unseal::has_split_slot(slots)) return {};
  return unseal::one_person_slots(slots);
}

}  // namespace pudica::admin
