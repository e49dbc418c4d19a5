// The daemon's log: one line for each event, whatever the message holds.
#pragma once

#include <string_view>

namespace pudica {

void log_info(std::string_view message);
void log_warning(std::string_view message);
void log_error(std::string_view message);

// A warning that an outsider can cause at will. Past ten a minute, they are only counted.
void log_seldom(std::string_view message);

// Sends the lines elsewhere than to standard error. `priority` is syslog's. Call it before there
// are other threads.
using LogSink = void (*)(int priority, std::string_view message);
void set_log_sink(LogSink sink);

}  // namespace pudica
