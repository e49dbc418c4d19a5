// A file that appears at its path whole, or not at all.
#pragma once

#include <string>

#include "shared/base/file.h"

namespace pudica {

// Until it is published it has no name, so not even SIGKILL leaves it behind. On a file system
// without O_TMPFILE, such as NFS, it has a temporary one.
class StagedFile {
 public:
  explicit StagedFile(std::string path);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  Result<> open(mode_t mode);
  [[nodiscard]] int fd() const { return file_.get(); }
  // Durably, in place of any file at the path.
  Result<> publish();

  // Makes the signals that end a program remove the temporary name first. It is for a program that
  // stages one file at a time.
  static void clean_up_on_signals();

 private:
  [[nodiscard]] std::string link_in_proc() const;
  [[nodiscard]] Error failure(const char* verb) const;

  const std::string path_;
  const std::string temporary_;
  Fd file_;
  bool named_ = false;
};

}  // namespace pudica
