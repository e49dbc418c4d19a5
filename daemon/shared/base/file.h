// Descriptors and small files. Nothing here wipes memory, so secrets do not pass through it.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <utility>

#include "shared/base/result.h"

namespace pudica {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  [[nodiscard]] int get() const { return fd_; }
  [[nodiscard]] bool valid() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// open(2) with O_CLOEXEC.
Result<Fd> open_file(const std::string& path, int flags, mode_t mode = 0600);

// The whole file, or an error as soon as it proves longer than `limit` bytes.
Result<std::string> read_file(const std::string& path, size_t limit);

// `name` stands for the descriptor in the error message.
Result<> write_all(int fd, std::string_view bytes, std::string_view name);

// Puts `bytes` at `path` durably: a reader or a crash sees the old file or the new one.
Result<> replace_file(const std::string& path, std::string_view bytes, mode_t mode = 0600);

// Makes the creation, renaming or removal of `path` durable.
Result<> sync_parent(const std::string& path);

// Creates the folder, and those above it, where they are missing. `mode` is for the last one.
Result<> make_folder(const std::string& path, mode_t mode = 0700);

}  // namespace pudica
