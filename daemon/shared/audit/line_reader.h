// Reads a file that anyone may have made, in bounded memory and time.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shared/audit/decompressor.h"
#include "shared/base/file.h"

namespace pudica::audit {

// Refuses a device, pipe, socket or folder without opening it or waiting for it.
Result<Fd> open_regular_file(const std::string& path, int flags);

// It stops where the file ended when it was opened. It unpacks a compressed one.
class LineReader {
 public:
  static Result<LineReader> open(const std::string& path);

  // False at the end. A line of a mebibyte or more is TOO_LARGE.
  Result<bool> next();

  // Without its newline. It lasts until the next call.
  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] bool lacks_newline() const { return lacks_newline_; }

 private:
  LineReader() = default;

  // Each gives nothing only at the end.
  Result<size_t> read_raw(std::span<char> into);
  Result<size_t> read_unpacked(std::span<char> into);

  std::string path_;
  Fd file_;
  uint64_t unread_ = 0;
  std::unique_ptr<Decompressor> decompressor_;
  std::string packed_;
  std::string buffer_;
  size_t taken_ = 0;  // of the buffer
  std::string_view line_;
  bool lacks_newline_ = false;
};

}  // namespace pudica::audit
