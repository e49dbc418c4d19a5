#include "shared/audit/line_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "shared/base/text.h"

namespace pudica::audit {
namespace {

constexpr size_t kReadSize = 65536;
constexpr size_t kLongestRead = size_t{1} << 20;

Error unreadable(const std::string& path) {
  const int cause = errno;
  return system_error(cat("cannot read ", quote(path)), cause);
}

}  // namespace

Result<Fd> open_regular_file(const std::string& path, int flags) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return unreadable(path);
  if (!S_ISREG(status.st_mode)) {
    return Error{Category::kInvalidArgument, "INVALID_ARGUMENT",
                 cat(quote(path), " is not a regular file; save what it holds to one")};
  }
  return open_file(path, flags | O_NONBLOCK);  // A pipe may have taken its place just now.
}

Result<LineReader> LineReader::open(const std::string& path) {
  LineReader reader;
  reader.path_ = path;
  reader.file_ = PUDICA_TRY(open_regular_file(path, O_RDONLY));
  struct stat status {};
  if (fstat(reader.file_.get(), &status) != 0) return unreadable(path);
  reader.unread_ = status.st_size;
  reader.decompressor_ = Decompressor::for_name(path);
  return reader;
}

Result<size_t> LineReader::read_raw(std::span<char> into) {
  const ssize_t size = read(file_.get(), into.data(), std::min<uint64_t>(unread_, into.size()));
  if (size < 0) return unreadable(path_);
  unread_ = size == 0 ? 0 : unread_ - size;
  return size;
}

Result<size_t> LineReader::read_unpacked(std::span<char> into) {
  while (true) {
    if (packed_.empty()) {
      packed_.resize(kReadSize);
      packed_.resize(PUDICA_TRY(read_raw(packed_)));
    }
    const bool ended = packed_.empty();
    std::string_view input = packed_;
    const std::optional<size_t> size = decompressor_->unpack(input, into);
    packed_.erase(0, packed_.size() - input.size());
    if (!size || (ended && *size == 0 && !decompressor_->whole())) {
      return Error{
          Category::kInvalidArgument, "INVALID_ARGUMENT",
          cat("cannot unpack ", quote(path_), ", which is damaged or cut short; copy it again")};
    }
    if (ended || *size > 0) return *size;
  }
}

Result<bool> LineReader::next() {
  size_t end = buffer_.find('\n', taken_);
  while (end == std::string::npos) {
    buffer_.erase(0, std::exchange(taken_, 0));
    const size_t held = buffer_.size();
    if (held >= kLongestRead) {
      return Error{Category::kInvalidArgument, "TOO_LARGE",
                   cat(quote(path_), " has a line of over 1 MiB; check that it is the right file")};
    }
    buffer_.resize(held + kReadSize);
    const std::span<char> room = std::span(buffer_).subspan(held);
    buffer_.resize(held + PUDICA_TRY(decompressor_ ? read_unpacked(room) : read_raw(room)));
    if (buffer_.size() == held) break;
    end = buffer_.find('\n', held);
  }
  lacks_newline_ = end == std::string::npos;
  line_ = std::string_view(buffer_).substr(taken_, end - taken_);
  taken_ = lacks_newline_ ? buffer_.size() : end + 1;
  return !lacks_newline_ || !line_.empty();
}

}  // namespace pudica::audit
