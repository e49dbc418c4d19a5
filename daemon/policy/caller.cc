#include "policy/caller.h"

#include <algorithm>
#include <cmath>

#include "shared/base/text.h"

namespace pudica::policy {
namespace {

using keys::Limits;

// Where no rule says otherwise. It is room for a bulk import, and bounds the store and the audit
// log.
constexpr uint32_t kUsualChangesPerHour = 100'000;

// Zero stands for no limit.
template <typename Number>
Number lower(Number left, Number right) {
  return left == 0 || right == 0 ? std::max(left, right) : std::min(left, right);
}

Limits stricter(const Limits& left, const Limits& right) {
  const auto burst = [](const Limits& limits) {
    return limits.rate > 0 ? static_cast<uint32_t>(burst_of(limits)) : limits.burst;
  };
  return {.rate = lower(left.rate, right.rate),
          .burst = lower(burst(left), burst(right)),
          .in_flight = lower(left.in_flight, right.in_flight),
          .daily = lower(left.daily, right.daily)};
}

ManagementLimits stricter(const ManagementLimits& left, const ManagementLimits& right) {
  return {.creations_per_minute = lower(left.creations_per_minute, right.creations_per_minute),
          .changes_per_hour = lower(left.changes_per_hour, right.changes_per_hour),
          .reads_per_second = lower(left.reads_per_second, right.reads_per_second)};
}

bool is_an_approver(const Rules& rules, const std::string& name) {
  return std::ranges::any_of(rules.approvals, [&](const ApprovalRule& rule) {
    return std::ranges::any_of(
        rule.approvers, [&](const Names& person) { return std::ranges::count(person, name) != 0; });
  });
}

}  // namespace

double burst_of(const Limits& limits) {
  return limits.burst != 0 ? limits.burst : std::ceil(limits.rate);
}

Error certificate_expired() {
  return {Category::kUnauthenticated, "CERTIFICATE_EXPIRED",
          "the client's certificate, or one that it depends on, has expired; renew it"};
}

Caller::Caller(Identity identity, std::shared_ptr<const Rules> rules)
    : identity_(std::move(identity)), rules_(std::move(rules)) {
  for (const std::string& name : identity_.names) {
    if (!identity_.flaw) add_rights(name);
    if (name_.empty() && !rights_.empty()) name_ = name;
    add_quota(name);
  }
  if (name_.empty() && !identity_.names.empty()) name_ = identity_.names[0];
  for (const ApprovalRule& rule : rules_->approvals) {
    meets_use_rules_ = meets_use_rules_ || (rule.actions & bit(keys::Action::kUse)) != 0;
  }
}

void Caller::add_rights(const std::string& name) {
  if (rules_->owner && name == cat("uid:", *rules_->owner)) {
    is_owner_ = true;
    rights_.push_back({{"", true}, kAllRoles});
  }
  for (const Grant& grant : rules_->grants) {
    if (!any_matches(grant.identities, name)) continue;
    for (const Pattern& keys : grant.keys) rights_.push_back({keys, grant.roles});
  }
  if (is_an_approver(*rules_, name)) rights_.push_back({{"", true}, kApprover});
}

void Caller::add_quota(const std::string& name) {
  if (std::ranges::find(quotas_, name, &Quota::name) != quotas_.end()) return;
  Quota quota{name};
  for (const QuotaRule& rule : rules_->identity_quotas) {
    if (!any_matches(rule.subjects, name)) continue;
    quota.limits = stricter(quota.limits, rule.limits);
    quota.management = stricter(quota.management, rule.management);
  }
  if (name == name_ && !is_owner_ && quota.management.changes_per_hour == 0) {
    quota.management.changes_per_hour = kUsualChangesPerHour;
  }
  if (quota.limits != Limits{} || quota.management != ManagementLimits{}) quotas_.push_back(quota);
}

Limits Caller::limits_of(const keys::Key& key) const {
  Limits limits = key.limits;
  for (const QuotaRule& rule : rules_->key_quotas) {
    if (any_matches(rule.subjects, key.id)) limits = stricter(limits, rule.limits);
  }
  return limits;
}

Result<> Caller::authenticate(int64_t now) const {
  if (identity_.flaw) return *identity_.flaw;
  if (now > identity_.not_after) return certificate_expired();
  return {};
}

bool Caller::may(Roles roles, std::string_view key_id) const {
  return std::ranges::any_of(rights_, [&](const Right& right) {
    return (right.roles & roles) != 0 && right.keys.matches(key_id);
  });
}

Result<> Caller::require(Roles roles, std::string_view key_id) const {
  if (may(roles, key_id)) return {};
  return denied(roles, quote(key_id));
}

Result<> Caller::require_over_some_key(Roles roles) const {
  for (const Right& right : rights_) {
    if ((right.roles & roles) != 0) return {};
  }
  return denied(roles, "any key");
}

Result<> Caller::require_over_all_keys(Roles roles) const {
  if (may(roles, "")) return {};  // Only "*" matches an empty ID.
  return denied(roles, quote("*"));
}

Error Caller::denied(Roles roles, std::string_view over) const {
  std::vector<std::string> names;
  for (size_t i = 0; i < std::size(kRoleNames); ++i) {
    if ((roles >> i & 1) != 0) names.emplace_back(kRoleNames[i]);
  }
  return {Category::kPermissionDenied, "ACCESS_DENIED",
          cat(printable(name_), " lacks the role ", join(names, " or "), " over ", over,
              "; a [[grant]] in the daemon's config can give it")};
}

std::vector<Pattern> Caller::ranges(Roles role) const {
  std::vector<Pattern> all;
  for (const Right& right : rights_) {
    if ((right.roles & role) != 0) all.push_back(right.keys);
  }
  std::ranges::sort(all, [](const Pattern& left, const Pattern& right) {
    return left.stem != right.stem ? left.stem < right.stem : left.open && !right.open;
  });
  std::vector<Pattern> ranges;
  for (Pattern& pattern : all) {
    if (ranges.empty() || !ranges.back().matches(pattern.stem))
      ranges.push_back(std::move(pattern));
  }
  return ranges;
}

}  // namespace pudica::policy
