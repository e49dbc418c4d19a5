// The command that checks a host.
#pragma once

#include "cli/core/command.h"

namespace pudica::cli {

void add_doctor_command(Command top);

}  // namespace pudica::cli
