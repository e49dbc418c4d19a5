#include "shared/secrets/input.h"

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "shared/base/file.h"
#include "shared/base/text.h"

namespace pudica {
namespace {

bool is_utf16(std::string_view text) {
  return text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff");
}

uint32_t utf16_unit(std::string_view text, size_t at) {
  const uint8_t* bytes = byte_data(text);
  const size_t high = bytes[0] == 0xfe ? 0 : 1;
  return uint32_t{bytes[at + high]} << 8 | bytes[at + 1 - high];
}

void append_utf8(Secret& out, uint32_t point) {
  static constexpr std::array<uint32_t, 4> kLimit{0x80, 0x800, 0x10000, 0x200000};
  static constexpr std::array<uint32_t, 4> kLead{0x00, 0xc0, 0xe0, 0xf0};
  size_t following = 0;
  while (point >= kLimit.at(following)) ++following;
  out.append(static_cast<char>(kLead.at(following) | point >> (6 * following)));
  while (following-- > 0) out.append(static_cast<char>(0x80 | ((point >> (6 * following)) & 0x3f)));
}

bool ends_a_line(std::string_view text) {
  if (!is_utf16(text)) return text.ends_with('\n');
  return text.size() % 2 == 0 && utf16_unit(text, text.size() - 2) == '\n';
}

// Appends up to `size` bytes, and says whether there were any.
Result<bool> read_more(int fd, std::string_view name, Secret& bytes, size_t size) {
  const size_t end = bytes.size();
  bytes.resize(end + size);
  const ssize_t got = read(fd, bytes.data() + end, size);
  const int cause = errno;
  if (got < 0) return system_error(cat("cannot read ", name), cause);
  bytes.resize(end + got);
  return got > 0;
}

std::atomic<int> prompting_terminal;

// Turns a terminal's echo off. A signal meanwhile only ends the read, so that echo always returns.
class NoEcho {
 public:
  explicit NoEcho(int terminal) : terminal_(terminal) {
    struct sigaction interrupt {};
    prompting_terminal = terminal;
    // The signal may come just before the read, which must then fail all the same.
    interrupt.sa_handler = [](int) { fcntl(prompting_terminal, F_SETFL, O_NONBLOCK); };
    for (size_t i = 0; i < kSignals.size(); ++i) {
      sigaction(kSignals.at(i), &interrupt, &actions_.at(i));
    }
    tcgetattr(terminal_, &settings_);
    termios quiet = settings_;
    quiet.c_lflag = (quiet.c_lflag & ~ECHO) | ECHONL | ICANON;
    tcsetattr(terminal_, TCSANOW, &quiet);
  }
  NoEcho(const NoEcho&) = delete;
  NoEcho& operator=(const NoEcho&) = delete;
  ~NoEcho() {
    tcsetattr(terminal_, TCSANOW, &settings_);
    for (size_t i = 0; i < kSignals.size(); ++i) {
      sigaction(kSignals.at(i), &actions_.at(i), nullptr);
    }
  }

 private:
  static constexpr std::array kSignals{SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGTSTP, SIGALRM};

  int terminal_;
  termios settings_{};
  std::array<struct sigaction, kSignals.size()> actions_{};
};

}  // namespace

Result<Secret> read_secret_file(const std::string& path, size_t limit) {
  const Fd file = path == "-" ? Fd() : PUDICA_TRY(open_file(path, O_RDONLY));
  Secret bytes;
  while (
      PUDICA_TRY(read_more(file.valid() ? file.get() : STDIN_FILENO, quote(path), bytes, 8192))) {
    if (bytes.size() > limit) {
      return Error{Category::kInvalidArgument, "TOO_LARGE",
                   cat(quote(path), " is larger than the limit of ", limit / 1024,
                       " KiB; check that it is the right file")};
    }
  }
  return bytes;
}

Secret as_utf8(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) return Secret::copy_of(text.substr(3));
  if (!is_utf16(text)) return Secret::copy_of(text);
  Secret out;
  for (size_t at = 2; at + 2 <= text.size(); at += 2) {
    uint32_t point = utf16_unit(text, at);
    if ((point & 0xfc00) == 0xd800 && at + 4 <= text.size()) {
      at += 2;
      point = 0x10000 + ((point & 0x3ff) << 10 | (utf16_unit(text, at) & 0x3ff));
    }
    append_utf8(out, point);
  }
  return out;
}

Result<Secret> read_password(int fd, std::string_view name) {
  Secret raw;
  while (!ends_a_line(raw.view()) && raw.size() < 4 * kMaxPasswordSize &&
         PUDICA_TRY(read_more(fd, name, raw, 1))) {
  }
  Secret line = as_utf8(raw.view());
  if (line.view().ends_with('\n')) line.resize(line.size() - 1);
  if (line.view().ends_with('\r')) line.resize(line.size() - 1);
  if (line.size() > kMaxPasswordSize) {
    return Error{Category::kInvalidArgument, "TOO_LARGE",
                 cat("the line in ", name, " is longer than ", kMaxPasswordSize,
                     " bytes; give the secret alone, on one line")};
  }
  return line;
}

Result<Secret> read_password_file(const std::string& path) {
  if (path == "-") return read_password(STDIN_FILENO, "standard input");
  const Fd file = PUDICA_TRY(open_file(path, O_RDONLY));
  return read_password(file.get(), quote(path));
}

std::string_view advice_on_wrong_password(std::string_view password) {
  if (password.empty()) return "it is empty, so put it on the first line";
  const auto is_blank = [](char byte) { return byte == ' ' || byte == '\t'; };
  if (is_blank(password.front()) || is_blank(password.back())) {
    return "it begins or ends with white space, so check that this belongs to it";
  }
  return "check it and try again";
}

Result<Secret> prompt_for_password(std::string_view prompt, std::string_view advice,
                                   std::optional<Clock::time_point> deadline) {
  // A script that has redirected both streams is not watching the terminal, if it has one.
  const bool attended = isatty(STDIN_FILENO) == 1 || isatty(STDERR_FILENO) == 1;
  const Result<Fd> terminal = open_file("/dev/tty", O_RDWR | O_NOCTTY);
  if (!attended || !terminal.ok()) {
    return Error{Category::kInvalidArgument, "SECRET_NEEDED", std::string(advice)};
  }
  const NoEcho no_echo(terminal->get());
  PUDICA_TRY(write_all(terminal->get(), prompt, "the terminal"));
  if (deadline)
    alarm(static_cast<unsigned>(std::max(to_seconds(*deadline - Clock::now()), 0.0)) + 1);
  Result<Secret> line = read_password(terminal->get(), "the terminal");
  if (deadline) alarm(0);
  if (!line.ok()) tcflush(terminal->get(), TCIFLUSH);
  return line;
}

}  // namespace pudica
