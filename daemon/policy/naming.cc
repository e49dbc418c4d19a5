#include "policy/naming.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "shared/base/key_id.h"
#include "shared/base/text.h"

namespace pudica::policy {
namespace {

// A session key's ID ends in a hash of its beginning, so that no ID that a person chose passes for
// one.
constexpr size_t kSessionMarkSize = 8;

std::string session_mark_of(std::string_view beginning) {
  return to_hex(sha256(beginning)).substr(0, kSessionMarkSize);
}

std::string session_key_id(std::string_view prefix) {
  const std::string beginning = random_key_id(prefix, "session");
  return cat(beginning, session_mark_of(beginning)).substr(0, kMaxKeyIdSize);
}

// What the caller may manage: IDs that begin with a prefix, and those that a grant spells out.
struct Managed {
  explicit Managed(const Caller& caller) {
    for (const Pattern& range : caller.ranges(kManage)) {
      (range.open ? prefixes : ids).push_back(range.stem);
    }
  }

  [[nodiscard]] std::optional<std::string> prefix_of(std::string_view name) const {
    for (const std::string& prefix : prefixes) {
      if (name.starts_with(prefix)) return prefix;
    }
    return std::nullopt;
  }

  Names prefixes;
  Names ids;
};

// Each choice may be another team's, whose callers would then have what the name is for.
Error ambiguous(const Caller& caller, std::string_view way_out, const Names& choices) {
  constexpr size_t kMostShown = 8;
  Names shown;
  for (const std::string& choice : choices) {
    if (shown.size() < kMostShown) shown.push_back(quote(choice));
  }
  return {
      Category::kPermissionDenied, "ACCESS_DENIED",
      cat(printable(caller.name()), " manages several ranges of IDs, and the label picks none; ",
          "give a label that ", way_out, " ", join(shown, " or "),
          ", or run the program as an identity that manages only one")};
}

// A new key's label is its ID at first, so that must be free too.
Result<bool> is_free(keys::Catalog& catalog, const std::string& id) {
  const Result<keys::KeyPointer> key = catalog.by_id(id);
  if (!key.ok() && key.error().category == Category::kDataLoss) return false;
  if (PUDICA_TRY(key)) return false;
  return !PUDICA_TRY(catalog.holder_of(id));
}

// Those of `ids` that a new key of the caller's could have, in the same order.
Result<Names> free_among(keys::Catalog& catalog, const Caller& caller, const Names& ids) {
  Names free;
  for (const std::string& id : ids) {
    if (!is_key_id(id) || !caller.may(kManage, id)) continue;
    if (PUDICA_TRY(is_free(catalog, id))) free.push_back(id);
  }
  return free;
}

Names ids_like(std::string_view prefix, std::string_view wish) {
  Names ids;
  if (is_key_id(wish)) ids.push_back(cat(prefix, wish));
  ids.push_back(random_key_id(prefix, wish));
  return ids;
}

// Only its maker can use a session key, so any range will do. The best come first.
Result<Names> free_session_key_ids(keys::Catalog& catalog, const Caller& caller) {
  const Managed managed(caller);
  Names ids;
  for (const std::string& prefix : managed.prefixes) ids.push_back(session_key_id(prefix));
  ids.insert(ids.end(), managed.ids.begin(), managed.ids.end());
  std::ranges::stable_partition(ids, [&](const std::string& id) { return caller.may(kUse, id); });
  return free_among(catalog, caller, ids);
}

// The best come first.
Result<Names> free_stored_key_ids(keys::Catalog& catalog, const Caller& caller,
                                  std::string_view wish) {
  const Managed managed(caller);
  const bool has_prefix = managed.prefix_of(wish).has_value();
  Names as_wished = PUDICA_TRY(
      free_among(catalog, caller, has_prefix ? ids_like("", wish) : Names{std::string(wish)}));
  if (!as_wished.empty()) return as_wished;
  if (managed.prefixes.size() > 1) return ambiguous(caller, "begins with", managed.prefixes);
  if (!managed.prefixes.empty()) {
    return free_among(catalog, caller, ids_like(managed.prefixes[0], wish));
  }
  // An ID that a grant spells out is meant for a certain key, so not for one with another name.
  if (!wish.empty()) return Names();
  Names spelt_out = PUDICA_TRY(free_among(catalog, caller, managed.ids));
  if (spelt_out.size() > 1) return ambiguous(caller, "is", spelt_out);
  return spelt_out;
}

}  // namespace

Result<std::string> free_key_id(keys::Catalog& catalog, const Caller& caller, std::string_view wish,
                                bool for_session) {
  const Names ids = PUDICA_TRY(for_session ? free_session_key_ids(catalog, caller)
                                           : free_stored_key_ids(catalog, caller, wish));
  if (!ids.empty()) return ids[0];
  return Error{Category::kPermissionDenied, "ACCESS_DENIED",
               cat(printable(caller.name()), " may manage no free key ID",
                   wish.empty() ? "" : cat(" like ", quote(wish)),
                   "; a [[grant]] whose keys end in '*' gives room for new ones")};
}

bool is_session_key_id(std::string_view id) {
  return id.size() > kSessionMarkSize &&
         id.ends_with(session_mark_of(id.substr(0, id.size() - kSessionMarkSize)));
}

Result<std::string> certificate_owner(const Caller& caller, const std::string& label) {
  if (is_key_id(label) && caller.may(kManage, label)) return label;
  const Managed managed(caller);
  const std::optional<std::string> prefix =
      managed.prefixes.size() == 1 ? managed.prefixes[0] : managed.prefix_of(label);
  if (prefix) return cat(*prefix, "certificates").substr(0, kMaxKeyIdSize);
  if (!managed.prefixes.empty()) return ambiguous(caller, "begins with", managed.prefixes);
  if (managed.ids.size() > 1) return ambiguous(caller, "is", managed.ids);
  return managed.ids.empty() ? std::string("certificates") : managed.ids[0];
}

}  // namespace pudica::policy
