#include "policy/naming.h"

#include <algorithm>
#include <vector>

#include "shared/base/key_id.h"
#include "shared/base/text.h"

namespace pudica::policy {
namespace {

// The best first.
std::vector<std::string> candidates_for(const Caller& caller, std::string_view wish,
                                        bool for_session) {
  std::vector<std::string> candidates;
  const auto add = [&](const std::string& stem) {
    if (!for_session && is_key_id(wish)) candidates.push_back(cat(stem, wish));
    candidates.push_back(random_key_id(stem, for_session ? "session" : wish));
  };
  add("");
  const std::vector<Pattern> ranges = caller.ranges(kManage);
  for (const Pattern& range : ranges) {
    if (range.open) add(range.stem);
  }
  // An ID that a grant spells out is meant for a certain key, so not for one with another name.
  for (const Pattern& range : ranges) {
    if (!range.open && (wish.empty() || for_session)) candidates.push_back(range.stem);
  }
  return candidates;
}

// A new key's label is its ID at first, so that must be free too.
Result<bool> is_free(keys::Catalog& catalog, const std::string& id) {
  const Result<keys::KeyPointer> key = catalog.by_id(id);
  if (!key.ok() && key.error().category == Category::kDataLoss) return false;
  if (PUDICA_TRY(key)) return false;
  return !PUDICA_TRY(catalog.holder_of(id));
}

}  // namespace

Result<std::string> free_key_id(keys::Catalog& catalog, const Caller& caller, std::string_view wish,
                                bool for_session) {
  for (const std::string& id : candidates_for(caller, wish, for_session)) {
    if (!is_key_id(id) || !caller.may(kManage, id)) continue;
    if (PUDICA_TRY(is_free(catalog, id))) return id;
  }
  return Error{Category::kPermissionDenied, "ACCESS_DENIED",
               cat(printable(caller.name()), " may manage no free key ID",
                   wish.empty() ? "" : cat(" like ", quote(wish)),
                   "; a [[grant]] whose keys end in '*' gives room for new ones")};
}

bool is_session_key_id(std::string_view id) { return id.find("session-") != std::string::npos; }

std::string certificate_owner(const Caller& caller, const std::string& label) {
  if (is_key_id(label) && caller.may(kManage, label)) return label;
  const std::vector<Pattern> ranges = caller.ranges(kManage);
  const auto open = std::ranges::find_if(ranges, &Pattern::open);
  if (open != ranges.end()) return cat(open->stem, "certificates").substr(0, kMaxKeyIdSize);
  return ranges.empty() ? "certificates" : ranges[0].stem;
}

}  // namespace pudica::policy
