#include "cli/tls/settings_file.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "config/drop_ins.h"
#include "shared/base/file.h"
#include "shared/base/text.h"

namespace pudica::cli::tls {
namespace {

constexpr std::string_view kHeading = "# Written by `pudica tls`, which never overwrites an edit. ";

std::string heading_for(std::string_view body) {
  return cat(kHeading, to_hex(sha256(body).substr(0, 8)));
}

Result<std::optional<std::string>> read_if_there(const std::string& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) {
    if (errno == ENOENT) return std::optional<std::string>();
  } else if (!S_ISREG(facts.st_mode)) {
    return config::bad_config(cat(quote(path), " is not a plain file; remove or rename it"));
  }
  return std::optional(PUDICA_TRY(read_file(path, config::kMaxFileSize)));
}

}  // namespace

// JSON's texts and lists are TOML's too.
std::string setting(std::string_view name, const Json& value) {
  return cat(name, " = ", json_text(value), "\n");
}

Result<SettingsFile> SettingsFile::read(std::string path) {
  SettingsFile file;
  file.text_ = PUDICA_TRY(read_if_there(path));
  file.path_ = std::move(path);
  return file;
}

std::string SettingsFile::text_from(std::string_view start) const {
  return text_ ? text_->substr(std::min(text_->find(start), text_->size())) : "";
}

bool SettingsFile::is_ours() const { return !text_from(kHeading).empty(); }

bool SettingsFile::is_edited() const {
  if (!text_) return false;
  const std::string body = text_->substr(text_->find('\n') + 1);
  return *text_ != cat(heading_for(body), "\n", body);
}

bool SettingsFile::has_lines_of(const std::string& body) const {
  std::string text = text_.value_or("");
  std::erase(text, '\r');
  const std::vector<std::string> lines = split(text, '\n');
  return std::ranges::all_of(split(body, '\n'), [&](const std::string& line) {
    return line.empty() || std::ranges::count(lines, line) > 0;
  });
}

Error SettingsFile::left_alone() const {
  return Error{
      Category::kFailedPrecondition, "FILE_EXISTS",
      cat(quote(path_), " was written or edited by hand, and differs from what you ask for; ",
          "make the change there, or remove the file")};
}

Result<> SettingsFile::write(const std::string& body) const {
  if (is_edited()) return {};
  return replace_file(path_, cat(heading_for(body), "\n", body), 0644);
}

Result<Undo::File> Undo::look_at(const std::string& path) {
  File file{path};
  std::error_code ignored;
  if (lstat(path.c_str(), &file.facts) == 0 && S_ISLNK(file.facts.st_mode)) {
    file.bytes = std::filesystem::read_symlink(path, ignored);
  } else {
    file.bytes = PUDICA_TRY(read_if_there(path));
  }
  return file;
}

bool Undo::put_back(const File& file) {
  const char* path = file.path.c_str();
  if (!file.bytes) return unlink(path) == 0;
  if (S_ISLNK(file.facts.st_mode)) {
    return unlink(path) == 0 && symlink(file.bytes->c_str(), path) == 0;
  }
  return replace_file(path, *file.bytes, file.facts.st_mode & 0777).ok() &&
         (geteuid() != 0 || lchown(path, file.facts.st_uid, file.facts.st_gid) == 0);
}

Result<> Undo::remember(const std::string& path) {
  files_.push_back(PUDICA_TRY(look_at(path)));
  return {};
}

void Undo::run() {
  for (const File& file : std::exchange(files_, {})) {
    const Result<File> now = look_at(file.path);
    if (now.ok() && now->bytes == file.bytes && now->facts.st_uid == file.facts.st_uid) continue;
    if (!put_back(file)) notice(cat("cannot put ", quote(file.path), " back as it was"));
  }
}

}  // namespace pudica::cli::tls
