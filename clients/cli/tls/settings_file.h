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

  // Whether it has every line of `body`, edited or not.
  [[nodiscard]] bool has_lines_of(const std::string& body) const;

  // For a command that needs an edited file to say something else.
  [[nodiscard]] Error left_alone() const;
  // It leaves an edited file as it is, so the caller must see first that this one will do.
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

  // Call it before the file is made or replaced. No other user may be able to replace it.
  Result<> remember(const std::string& path);
  void run();
  void cancel() { files_.clear(); }

 private:
  struct File {
    std::string path;
    std::optional<std::string> bytes;  // of a link, where it points
    struct stat facts {};
  };

  static Result<File> look_at(const std::string& path);
  static bool put_back(const File& file);

  std::vector<File> files_;
};

}  // namespace pudica::cli::tls
