// The config file.
#pragma once

#include "config/config.h"

namespace pudica::config {

// Each sets what the file sets. An error names the line.
Result<> read_config_file(const std::string& path, Config& config);
// It may hold only grants, quotas, approvals and [tls], all of which a reload applies.
Result<> read_drop_in(const std::string& path, Config& config);

}  // namespace pudica::config
