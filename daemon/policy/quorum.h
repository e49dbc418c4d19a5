// Counts an approval's grants by people, where one person may have several names.
#pragma once

#include <string>
#include <vector>

#include "keys/approval.h"
#include "policy/guarded_keys.h"

namespace pudica::policy {

// The caller as an approval remembers them.
keys::Person person_of(const Caller& caller, int64_t time);

// Whether the two share a name, or the rules' lists of approvers join their names.
bool are_one_person(const Rules& rules, const Names& one, const Names& other);

bool is_approver(const Cover& cover, const Names& names);

// The most that all the rules allow.
uint32_t max_uses_under(const Cover& cover);
uint32_t max_minutes_under(const Cover& cover);
bool are_allowed(const Cover& cover, const keys::ApprovalTerms& terms);

// It is worked out anew each time, so a grant counts only while the rules in force accept it.
struct Quorum {
  Quorum(const Cover& cover, const keys::Approval& approval);

  uint32_t missing = 0;  // by the rule that lacks most
  bool is_met = false;
  bool can_be_met = true;
  Names awaited;  // a name of each approver whose grant would help
};

}  // namespace pudica::policy
