// What pudicad tells systemd. Under any other parent, none of this does anything.
#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace pudica::systemd {

// Sends the log to the journal, with priorities, if that is where standard error goes.
void use_journal();

// `state` is lines such as "READY=1".
void notify(const std::string& state);

// How soon systemd ends a service that stops feeding its watchdog.
std::optional<std::chrono::microseconds> watchdog_period();

}  // namespace pudica::systemd
