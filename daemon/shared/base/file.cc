#include "shared/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "shared/base/text.h"

namespace pudica {
namespace {

std::string parent_of(std::string path) {
  while (path.size() > 1 && path.back() == '/') path.pop_back();
  const size_t slash = path.rfind('/');
  if (slash == std::string::npos) return ".";
  return slash == 0 ? "/" : path.substr(0, slash);
}

// Reads errno before anything can change it.
Error path_error(const char* verb, std::string_view path) {
  const int cause = errno;
  return system_error(cat("cannot ", verb, " ", quote(path)), cause);
}

}  // namespace

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

Result<Fd> open_file(const std::string& path, int flags, mode_t mode) {
  Fd file(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file.valid()) return path_error("open", path);
  return file;
}

Result<std::string> read_file(const std::string& path, size_t limit) {
  const Fd file = PUDICA_TRY(open_file(path, O_RDONLY));
  std::string bytes;
  std::array<char, 16384> block{};
  while (bytes.size() <= limit) {
    const ssize_t size = read(file.get(), block.data(), block.size());
    if (size == 0) return bytes;
    if (size < 0 && errno != EINTR) return path_error("read", path);
    if (size > 0) bytes.append(block.data(), size);
  }
  return Error{
      Category::kInvalidArgument, "TOO_LARGE",
      cat(quote(path), " is larger than ", limit, " bytes; check that it is the right file")};
}

Result<> write_all(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t size = write(fd, bytes.data(), bytes.size());
    if (size < 0 && errno != EINTR) return path_error("write", name);
    if (size > 0) bytes.remove_prefix(size);
  }
  return {};
}

Result<> sync_parent(const std::string& path) {
  const std::string parent = parent_of(path);
  const Fd folder = PUDICA_TRY(open_file(parent, O_RDONLY | O_DIRECTORY));
  if (fsync(folder.get()) != 0) return path_error("sync", parent);
  return {};
}

Result<> make_folder(const std::string& path, mode_t mode) {
  const std::string parent = parent_of(path);
  if (parent != path && access(parent.c_str(), F_OK) != 0) PUDICA_TRY(make_folder(parent, 0755));
  if (mkdir(path.c_str(), mode) == 0) return sync_parent(path);
  if (errno != EEXIST) return path_error("create", path);
  PUDICA_TRY(open_file(path, O_PATH | O_DIRECTORY));
  return {};
}

}  // namespace pudica
