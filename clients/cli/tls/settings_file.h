// The TOML files that `pudica tls` writes. The first line has a checksum of the rest, by which a
// later run tells a file that it may replace from one that holds somebody's work.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

#include "cli/core/json.h"

namespace pudica::cli::tls {

// One line of TOML, for a text or a list of texts.
std::string setting(std::string_view name, const Json& value);

class SettingsFile {
 public:
  static Result<SettingsFile> read(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool exists() const { return text_.has_value(); }
  // Whether `pudica tls` wrote it, whatever was done to it since.
  [[nodiscard]] bool is_ours() const;
  [[nodiscard]] bool is_edited() const;
  // To the end of the file; empty if it lacks `start`.
  [[nodiscard]] std::string text_from(std::string_view start) const;

  // It fails if the file is edited, unless `body` is what it was made with. Then write() leaves it.
  Result<> check_writable(const std::string& body) const;
  Result<> write(const std::string& body) const;

 private:
  std::string path_;
  std::optional<std::string> text_;
};

// Puts files back as they were, at the latest when it is destroyed.
class Undo {
 public:
  Undo() = default;
  Undo(const Undo&) = delete;
  Undo& operator=(const Undo&) = delete;
  ~Undo() { run(); }

  // Call it before the file is made or replaced.
  Result<> remember(const std::string& path);
  void run();
  void cancel() { files_.clear(); }

 private:
  struct File {
    std::string path;
    std::optional<std::string> bytes;
    struct stat facts {};
  };

  std::vector<File> files_;
};

}  // namespace pudica::cli::tls
