#include "cli/core/output.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <unistd.h>

#include <algorithm>

#include "shared/base/file.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";

void say(std::string_view text) { (void)write_all(STDERR_FILENO, text, "standard error"); }

size_t width_of(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

Result<> print(std::string_view text) {
  std::vector<std::string> lines = split(text, '\n');
  for (std::string& line : lines) line = printable(line);
  return print_bytes(join(lines, "\n"));
}

Result<> print_bytes(std::string_view bytes) {
  return write_all(STDOUT_FILENO, bytes, "standard output");
}

void notice(std::string_view message) { say(cat("pudica: ", printable(message), "\n")); }

void announce(std::string_view activity) {
  if (isatty(STDERR_FILENO) == 1) say(cat(activity, "...\n"));
}

std::string format_table(const Table& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], width_of(printable(row[i])));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      text += cell;
      if (i + 1 < row.size()) text.append(widths[i] - width_of(cell) + 2, ' ');
    }
    text += '\n';
  }
  return text;
}

Result<> write_output(const std::string& path, std::string_view bytes, mode_t mode) {
  if (path.empty() || path == "-") return print_bytes(bytes);
  const Fd file = PUDICA_TRY(open_file(path, O_WRONLY | O_CREAT | O_TRUNC, mode));
  return write_all(file.get(), bytes, path);
}

std::string to_pem(const char* label, std::string_view der) {
  const Owned<BIO, BIO_free> memory(BIO_new(BIO_s_mem()));
  PEM_write_bio(memory.get(), label, "", byte_data(der), static_cast<int>(der.size()));
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(memory.get(), &text);
  return {text, size};
}

void ProgressMeter::show(uint64_t done, uint64_t total) {
  if (Clock::now() < next_) return;
  on_screen_ = isatty(STDERR_FILENO) == 1;
  next_ = Clock::now() + std::chrono::milliseconds(on_screen_ ? 200 : 5000);
  const std::string line =
      total == 0 ? cat(activity_, ": ", done)
                 : cat(activity_, ": ", done, " of ", total, " (", done * 100 / total, "%)");
  say(on_screen_ ? cat(kEraseLine, line) : cat(line, "\n"));
}

void ProgressMeter::clear() {
  if (std::exchange(on_screen_, false)) say(kEraseLine);
}

}  // namespace pudica::cli
