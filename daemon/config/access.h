// The config's grants, quotas and approval rules.
#pragma once

#include "config/config.h"

namespace pudica::config {

class Table;

// Adds a file's [[grant]], [[quota]] and [[approval]].
void read_rules(Table& top, policy::Rules& rules);

// An error's message is to follow the name of the setting or option.
Result<policy::Pattern> parse_key_pattern(const std::string& text);
Result<policy::Roles> parse_roles(const std::vector<std::string>& names);

}  // namespace pudica::config
