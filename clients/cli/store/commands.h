// The commands for the master key and for the store as a whole.
#pragma once

#include "cli/core/command.h"

namespace pudica::cli {

void add_seal_commands(Command top);
void add_slot_commands(Command top);
void add_share_commands(Command top);
void add_backup_commands(Command top);
void add_recovery_commands(Command top);
void add_recover_key_command(Command top);

}  // namespace pudica::cli
