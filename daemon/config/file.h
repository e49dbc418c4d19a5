// The config file.
#pragma once

#include "config/config.h"

namespace pudica::config {

class Table;

// Sets what the file sets. An error names the line.
Result<> read_config_file(const std::string& path, Config& config);

// Its trust_owner, [[grant]] and [[quota]].
void read_rules(Table& top, policy::Rules& rules);

}  // namespace pudica::config
