#include "common/log.h"

#include <cstdio>
#include <string>

#include "common/text.h"

namespace pudica {
namespace {

void write_line(std::string_view level, std::string_view message) {
  const std::string line = cat("pudicad: ", level, printable(message), "\n");
  static_cast<void>(std::fputs(line.c_str(), stderr));
}

}  // namespace

void log_info(std::string_view message) { write_line("", message); }
void log_warning(std::string_view message) { write_line("warning: ", message); }
void log_error(std::string_view message) { write_line("error: ", message); }

}  // namespace pudica
