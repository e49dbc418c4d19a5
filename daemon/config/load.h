#pragma once

#include "config/config.h"

namespace pudica::config {

Config defaults(const std::string& dev_folder);

// The defaults, overlaid by the file and then by the flags.
Result<Config> load(const Flags& flags);

}  // namespace pudica::config
