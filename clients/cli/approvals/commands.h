// The commands that ask for, grant and deny approvals.
#pragma once

#include "cli/core/command.h"

namespace pudica::cli {

void add_approval_commands(Command top);

}  // namespace pudica::cli
