// Lengths of time, as messages give them.
#pragma once

#include <chrono>
#include <string>

namespace pudica {

// "250 ms", "12 s", "5 min 3 s" or "8 h 29 min". It rounds up, so whoever waits that long has
// waited enough.
std::string format_duration(std::chrono::milliseconds duration);

}  // namespace pudica
