// The commands that show what a daemon does and has done.
#pragma once

#include "cli/core/command.h"

namespace pudica::cli {

void add_status_command(Command top);
void add_top_command(Command top);
void add_audit_commands(Command top);
void add_audit_show_command(Command top);

}  // namespace pudica::cli
