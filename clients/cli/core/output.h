// Results go to standard output, and all else to standard error.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/progress.h"

namespace pudica::cli {

// Lines of text. Whatever in them could drive a terminal or reverse a line is written as \xNN.
Result<> print(std::string_view text);
// As they are, and without a copy.
Result<> print_bytes(std::string_view bytes);

// "pudica: <message>", as one printable line on standard error.
void notice(std::string_view message);

using Table = std::vector<std::vector<std::string>>;

// In aligned columns.
std::string format_table(const Table& rows);
inline Result<> print_table(const Table& rows) { return print(format_table(rows)); }

// To standard output if `path` is empty or "-". `mode` is for a new file.
Result<> write_output(const std::string& path, std::string_view bytes, mode_t mode = 0666);

// `label` is "PUBLIC KEY", for instance.
std::string to_pem(const char* label, std::string_view der);

// Shows how far long work has come: in place on a terminal, and otherwise as a line now and then.
// Work that ends within a second shows nothing.
class ProgressMeter {
 public:
  explicit ProgressMeter(std::string activity) : activity_(std::move(activity)) {}
  ProgressMeter(const ProgressMeter&) = delete;
  ProgressMeter& operator=(const ProgressMeter&) = delete;
  ~ProgressMeter() { clear(); }

  // `total` is 0 if it is unknown.
  void show(uint64_t done, uint64_t total);
  void clear();

  Progress callback() {
    return [this](uint64_t done, uint64_t total) -> Result<> {
      show(done, total);
      return {};
    };
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::string activity_;
  Clock::time_point next_ = Clock::now() + std::chrono::seconds(1);
  bool on_screen_ = false;
};

// Says on a terminal what is about to take a while.
void announce(std::string_view activity);

}  // namespace pudica::cli
