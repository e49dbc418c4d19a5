// Each file of commands adds its own to the top one.
#pragma once

#include "cli/command.h"

namespace pudica::cli {

void add_status_command(Command top);
void add_signing_commands(Command top);
void add_key_commands(Command top);
void add_import_commands(Command top);
void add_chain_commands(Command top);
void add_certificate_commands(Command top);
void add_seal_commands(Command top);
void add_backup_commands(Command top);
void add_recovery_commands(Command top);
void add_bench_command(Command top);
void add_top_command(Command top);
void add_audit_commands(Command top);
void add_ca_commands(Command top);
void add_doctor_command(Command top);

}  // namespace pudica::cli
