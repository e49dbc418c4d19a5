#include "shared/base/log.h"

#include <syslog.h>

#include <cstdio>
#include <mutex>
#include <string>

#include "shared/base/deadline.h"
#include "shared/base/text.h"

namespace pudica {
namespace {

void to_standard_error(int priority, std::string_view message) {
  const char* level = priority == LOG_ERR ? "error: " : priority == LOG_WARNING ? "warning: " : "";
  static_cast<void>(std::fputs(cat("pudicad: ", level, message, "\n").c_str(), stderr));
}

LogSink current_sink = to_standard_error;

}  // namespace

void log_info(std::string_view message) { current_sink(LOG_INFO, printable(message)); }
void log_warning(std::string_view message) { current_sink(LOG_WARNING, printable(message)); }
void log_error(std::string_view message) { current_sink(LOG_ERR, printable(message)); }

void log_seldom(std::string_view message) {
  constexpr uint64_t kEachMinute = 10;
  static std::mutex mutex;
  static Clock::time_point minute_ends;
  static uint64_t count = 0;

  const std::lock_guard lock(mutex);
  if (Clock::now() > minute_ends) {
    if (count > kEachMinute) log_warning(cat(count - kEachMinute, " warnings were left out"));
    minute_ends = Clock::now() + std::chrono::minutes(1);
    count = 0;
  }
  if (++count <= kEachMinute) log_warning(message);
}

void set_log_sink(LogSink sink) { current_sink = sink; }

}  // namespace pudica
