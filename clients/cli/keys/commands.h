// The commands that make, use and change keys.
#pragma once

#include "cli/core/command.h"

namespace pudica::cli {

void add_signing_commands(Command top);
void add_key_commands(Command top);
void add_import_commands(Command top);
void add_softhsm_command(Command top);
void add_chain_commands(Command top);
void add_certificate_commands(Command top);
void add_certificate_object_commands(Command top);
void add_bench_command(Command top);

}  // namespace pudica::cli
