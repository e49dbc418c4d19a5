// An approval, for people and for programs.
#pragma once

#include <string>
#include <vector>

#include "cli/core/json.h"
#include "pudica/v1/approvals.pb.h"

namespace pudica::cli {

// As the command line spells them, in the order of their numbers from 1.
std::vector<std::string> approval_action_names();

Json json_of(const v1::Approval& approval);

// "pending, and needs 1 more grant"
std::string standing_of(const v1::Approval& approval);

Result<> print_approval(const v1::Approval& approval);
Result<> print_approvals(const std::vector<v1::Approval>& approvals);

}  // namespace pudica::cli
