#include "policy/quorum.h"

#include <algorithm>

namespace pudica::policy {
namespace {

bool share_a_name(const Names& one, const Names& other) {
  return std::ranges::find_first_of(one, other) != one.end();
}

bool is_among(const std::vector<Names>& people, const Names& names) {
  return std::ranges::any_of(people, [&](const Names& one) { return share_a_name(one, names); });
}

// Adds each name that the rules join to one of these, however indirectly.
void add_other_names(const Rules& rules, Names& names) {
  for (size_t i = 0; i < names.size(); ++i) {
    for (const ApprovalRule& rule : rules.approvals) {
      for (const Names& person : rule.approvers) {
        if (std::ranges::count(person, names[i]) == 0) continue;
        for (const std::string& name : person) {
          if (std::ranges::count(names, name) == 0) names.push_back(name);
        }
      }
    }
  }
}

// Those who can add no grant.
class Counted {
 public:
  explicit Counted(const Rules& rules) : rules_(rules) {}

  // False if this person is among them already. Their names then join that person's.
  bool add(const Names& names) {
    const bool is_new = !share_a_name(names_, names);
    names_.insert(names_.end(), names.begin(), names.end());
    add_other_names(rules_, names_);
    return is_new;
  }

 private:
  const Rules& rules_;
  Names names_;
};

uint32_t least_of(const Cover& cover, uint32_t ApprovalRule::*limit) {
  uint32_t least = ApprovalRule().*limit;
  for (const ApprovalRule* rule : cover.rules) least = std::min(least, rule->*limit);
  return least;
}

}  // namespace

keys::Person person_of(const Caller& caller, int64_t time) {
  Names names = caller.names();
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return {caller.name(), std::move(names), time};
}

bool are_one_person(const Rules& rules, const Names& one, const Names& other) {
  Counted counted(rules);
  counted.add(one);
  return !counted.add(other);
}

bool is_approver(const Cover& cover, const Names& names) {
  return std::ranges::any_of(
      cover.rules, [&](const ApprovalRule* rule) { return is_among(rule->approvers, names); });
}

uint32_t max_uses_under(const Cover& cover) { return least_of(cover, &ApprovalRule::max_uses); }

uint32_t max_minutes_under(const Cover& cover) {
  return least_of(cover, &ApprovalRule::max_minutes);
}

bool are_allowed(const Cover& cover, const keys::ApprovalTerms& terms) {
  return terms.uses <= max_uses_under(cover) && terms.minutes <= max_minutes_under(cover);
}

Quorum::Quorum(const Cover& cover, const keys::Approval& approval) {
  for (const ApprovalRule* rule : cover.rules) {
    Counted counted(*cover.all);
    counted.add(approval.requester.names);
    uint32_t given = 0;
    for (const keys::Person& grant : approval.grants) {
      if (counted.add(grant.names) && is_among(rule->approvers, grant.names)) ++given;
    }
    if (given >= rule->needed) continue;
    missing = std::max(missing, rule->needed - given);
    for (const Names& person : rule->approvers) {
      if (!counted.add(person)) continue;
      ++given;
      if (!share_a_name(awaited, person)) awaited.push_back(person[0]);
    }
    can_be_met = can_be_met && given >= rule->needed;
  }
  is_met = missing == 0 && are_allowed(cover, approval.terms);
}

}  // namespace pudica::policy
