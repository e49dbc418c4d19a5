// pudica ssh-agent
#pragma once

#include "cli/core/command.h"

namespace pudica::cli {

void add_ssh_agent_command(Command top);

}  // namespace pudica::cli
