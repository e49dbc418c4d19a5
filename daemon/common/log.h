// The daemon's log: one line on standard error for each event, whatever the message holds.
#pragma once

#include <string_view>

namespace pudica {

void log_info(std::string_view message);
void log_warning(std::string_view message);
void log_error(std::string_view message);

}  // namespace pudica
