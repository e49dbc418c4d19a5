#include "systemd.h"

#define SD_JOURNAL_SUPPRESS_LOCATION

#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#include <cstdlib>

#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica::systemd {

void use_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat facts {};
  if (stream == nullptr || fstat(STDERR_FILENO, &facts) != 0 ||
      cat(facts.st_dev, ":", facts.st_ino) != stream) {
    return;
  }
  set_log_sink([](int priority, std::string_view message) {
    sd_journal_send("MESSAGE=%.*s", static_cast<int>(message.size()), message.data(), "PRIORITY=%d",
                    priority, "SYSLOG_IDENTIFIER=pudicad", "PUDICA_VERSION=" PUDICA_VERSION,
                    nullptr);
  });
}

void notify(const std::string& state) { sd_notify(0, state.c_str()); }

std::optional<std::chrono::microseconds> watchdog_period() {
  uint64_t period = 0;
  if (sd_watchdog_enabled(0, &period) <= 0) return std::nullopt;
  return std::chrono::microseconds(period);
}

}  // namespace pudica::systemd
