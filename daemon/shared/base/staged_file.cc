#include "shared/base/staged_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>

#include "shared/base/text.h"

namespace pudica {
namespace {

std::atomic<const char*> newest_temporary = nullptr;

void remove_temporary_and_die(int signal) {
  if (const char* name = newest_temporary) unlink(name);
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

}  // namespace

void StagedFile::clean_up_on_signals() {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU}) {
    // What is ignored, as under nohup, stays so.
    if (std::signal(signal, SIG_IGN) != SIG_IGN) {
      static_cast<void>(std::signal(signal, remove_temporary_and_die));
    }
  }
  // A write past the limit on file sizes then fails like any other.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
}

StagedFile::StagedFile(std::string path)
    : path_(std::move(path)), temporary_(cat(path_, ".", to_hex(random_bytes(4)), ".partial")) {
  newest_temporary = temporary_.c_str();
}

StagedFile::~StagedFile() {
  if (named_) unlink(temporary_.c_str());
  newest_temporary = nullptr;
}

Result<> StagedFile::open(mode_t mode) {
  const std::filesystem::path folder = std::filesystem::path(path_).parent_path();
  file_ = Fd(::open(folder.empty() ? "." : folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (file_.valid() && access(link_in_proc().c_str(), F_OK) == 0) return {};

  const int named = ::open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
  if (named < 0) return failure("write");
  file_ = Fd(named);
  named_ = true;
  return {};
}

Result<> StagedFile::publish() {
  if (fsync(fd()) != 0) return failure("write");
  // A link cannot replace a file, so it is made beside it.
  if (!named_ && linkat(AT_FDCWD, link_in_proc().c_str(), AT_FDCWD, temporary_.c_str(),
                        AT_SYMLINK_FOLLOW) != 0) {
    return failure("write");
  }
  named_ = rename(temporary_.c_str(), path_.c_str()) != 0;
  return named_ ? failure("replace") : sync_parent(path_);
}

std::string StagedFile::link_in_proc() const { return cat("/proc/self/fd/", fd()); }

Error StagedFile::failure(const char* verb) const {
  const int cause = errno;
  return system_error(cat("cannot ", verb, " ", quote(path_)), cause);
}

// Declared in file.h.
Result<> replace_file(const std::string& path, std::string_view bytes, mode_t mode) {
  StagedFile file(path);
  PUDICA_TRY(file.open(mode));
  PUDICA_TRY(write_all(file.fd(), bytes, path));
  return file.publish();
}

}  // namespace pudica
