// The commands of the small CA.
#pragma once

#include "cli/core/command.h"

namespace pudica::cli {

void add_ca_commands(Command top);

}  // namespace pudica::cli
