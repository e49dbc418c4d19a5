// The commands that open a daemon on this host to the network.
#pragma once

#include "cli/core/command.h"

namespace pudica::cli {

void add_tls_setup_command(Command top);
void add_tls_client_commands(Command top);
void add_reload_command(Command top);

}  // namespace pudica::cli
