#include "cli/tls/settings_file.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "config/file.h"
#include "shared/base/file.h"
#include "shared/base/text.h"

namespace pudica::cli::tls {
namespace {

constexpr std::string_view kHeading = "# Written by `pudica tls`, which never overwrites an edit. ";

std::string heading_for(std::string_view body) {
  return cat(kHeading, to_hex(sha256(body).substr(0, 8)));
}

Result<std::optional<std::string>> read_if_there(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) return std::optional<std::string>();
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

Result<> SettingsFile::check_writable(const std::string& body) const {
  if (!is_edited() || text_->find(heading_for(body)) != std::string::npos) return {};
  return Error{Category::kFailedPrecondition, "FILE_EXISTS",
               cat(quote(path_), " was written or edited by hand, so it is left alone; make the ",
                   "change there, or remove the file")};
}

Result<> SettingsFile::write(const std::string& body) const {
  PUDICA_TRY(check_writable(body));
  if (is_edited()) return {};
  return replace_file(path_, cat(heading_for(body), "\n", body), 0644);
}

Result<> Undo::remember(const std::string& path) {
  File& file = files_.emplace_back(File{path, PUDICA_TRY(read_if_there(path))});
  stat(path.c_str(), &file.facts);
  return {};
}

void Undo::run() {
  for (const File& file : std::exchange(files_, {})) {
    const char* path = file.path.c_str();
    const Result<std::optional<std::string>> now = read_if_there(file.path);
    if (now.ok() && *now == file.bytes) continue;
    const bool undone = file.bytes
                            ? replace_file(path, *file.bytes, file.facts.st_mode & 0777).ok() &&
                                  (geteuid() != 0 || lchown(path, file.facts.st_uid, -1) == 0)
                            : unlink(path) == 0;
    if (!undone) notice(cat("cannot put ", quote(file.path), " back as it was"));
  }
}

}  // namespace pudica::cli::tls
