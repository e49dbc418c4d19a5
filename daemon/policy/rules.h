// Who may do what, and how much: the part of the config that a reload replaces.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keys/key.h"

namespace pudica::policy {

// No role implies another.
using Roles = uint8_t;
inline constexpr Roles kUse = 1;
inline constexpr Roles kRead = 2;
inline constexpr Roles kManage = 4;
inline constexpr Roles kAdmin = 8;
inline constexpr Roles kAllRoles = kUse | kRead | kManage | kAdmin;
inline constexpr std::string_view kRoleNames[] = {"use", "read", "manage", "admin"};  // by bit
// No grant gives it. It lets an approver be heard, who needs no role.
inline constexpr Roles kApprover = 16;
inline constexpr Roles kAnyPart = kAllRoles | kApprover;

// One name, or with `open` all that begin with it. Each is one range of the sorted keys, so a list
// never has to step over keys that its caller may not see.
struct Pattern {
  std::string stem;
  bool open = false;

  bool operator==(const Pattern&) const = default;
  [[nodiscard]] bool matches(std::string_view name) const {
    return open ? name.starts_with(stem) : name == stem;
  }
};

inline bool any_matches(const std::vector<Pattern>& patterns, std::string_view name) {
  return std::ranges::any_of(patterns, [name](const Pattern& each) { return each.matches(name); });
}

struct Grant {
  std::vector<Pattern> identities;
  std::vector<Pattern> keys;
  Roles roles = 0;
};

// Zero means no limit.
struct ManagementLimits {
  uint32_t creations_per_minute = 0;
  uint32_t changes_per_hour = 0;
  uint32_t reads_per_second = 0;

  bool operator==(const ManagementLimits&) const = default;
};

// It holds for each identity, or each key, that it matches; not for their sum.
struct QuotaRule {
  std::vector<Pattern> subjects;
  keys::Limits limits;
  ManagementLimits management;
};

using Names = std::vector<std::string>;

struct ApprovalRule {
  std::vector<Pattern> keys;
  keys::Actions actions = 0;
  std::vector<Names> approvers;  // Each is one person.
  uint32_t needed = 0;
  // A rule can only lower these two.
  uint32_t max_uses = 1'000'000;
  uint32_t max_minutes = 7 * 24 * 60;
};

struct Rules {
  std::vector<Grant> grants;
  std::vector<QuotaRule> identity_quotas;
  std::vector<QuotaRule> key_quotas;
  std::optional<uint32_t> owner;  // A uid that has every role over every key.
  std::vector<ApprovalRule> approvals;
};

}  // namespace pudica::policy
