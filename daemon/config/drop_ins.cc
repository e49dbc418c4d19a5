#include "config/drop_ins.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "config/path_steps.h"
#include "shared/base/text.h"

namespace pudica::config {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxDropIns = 10'000;

// Where anyone can make a folder but cannot replace the config, as in /tmp, that must give no
// grant. Elsewhere, whoever can make the one can replace the other.
bool is_planted(const fs::path& folder, const Flags& flags) {
  struct stat above {};
  struct stat found {};
  struct stat config {};
  const std::string& anchor = flags.config_file.empty() ? flags.dev_folder : flags.config_file;
  if (stat((folder.parent_path() / ".").c_str(), &above) != 0 ||
      lstat(folder.c_str(), &found) != 0 || stat(anchor.c_str(), &config) != 0) {
    return true;
  }
  return (above.st_mode & S_ISVTX) != 0 && found.st_uid != 0 && found.st_uid != config.st_uid;
}

Result<> check_drop_in_folder(const fs::path& folder, const struct stat& facts,
                              const Flags& flags) {
  if ((facts.st_mode & S_IWOTH) != 0) {
    return bad_config(
        cat("anyone could add a grant to ", quote(folder.string()), "; run `chmod o-w` on it"));
  }
  if (!is_planted(folder, flags)) return {};
  return bad_config(cat(quote(folder.string()), " belongs to neither root nor the config's owner; ",
                        "remove it, or keep the config in a folder of its own"));
}

}  // namespace

fs::path drop_in_folder(const Flags& flags) {
  if (!flags.config_file.empty()) return flags.config_file + ".d";
  return flags.dev_folder.empty() ? "" : fs::path(flags.dev_folder) / "pudicad.toml.d";
}

Result<std::vector<std::string>> find_drop_ins(const Flags& flags) {
  const fs::path folder = drop_in_folder(flags);
  const std::string listing = cat("cannot list ", quote(folder.string()));
  std::vector<std::string> paths;
  struct stat facts {};
  if (stat(folder.c_str(), &facts) != 0) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG) return paths;
    return system_error(listing, errno);
  }
  PUDICA_TRY(check_drop_in_folder(folder, facts, flags));

  size_t bytes = 0;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    // Editors keep their locks and copies under hidden names.
    if (entry->path().extension() != ".toml" || entry->path().filename().c_str()[0] == '.')
      continue;
    const std::string& path = paths.emplace_back(entry->path());
    if (stat(path.c_str(), &facts) == 0) bytes += facts.st_size;
    if (paths.size() > kMaxDropIns || bytes > kMaxFileSize) {
      return bad_config(cat(quote(folder.string()), " holds more than ", kMaxDropIns, " files or ",
                            kMaxFileSize >> 20, " MiB; give grants to patterns of names"));
    }
  }
  if (failure) return system_error(listing, failure.value());
  std::ranges::sort(paths);
  return paths;
}

Result<> check_not_public(const std::string& path, const std::string& drop_in) {
  // Whoever can change the way to the drop-in folder can replace the config too.
  const std::vector<PathStep> to_folder = PUDICA_TRY(steps_of(fs::path(drop_in).parent_path()));
  const uid_t keeper = to_folder.back().facts ? to_folder.back().facts->st_uid : 0;
  for (const PathStep& step : PUDICA_TRY(steps_of(path))) {
    if (!step.facts || std::ranges::count(to_folder, step.path, &PathStep::path) > 0) continue;
    if (S_ISREG(step.facts->st_mode) && (step.facts->st_mode & S_IWOTH) != 0) {
      return bad_config(
          cat("anyone could change ", quote(step.path.string()), "; run `chmod o-w` on it"));
    }
    const uid_t owner = step.facts->st_uid;
    const bool stays =
        (step.folder_mode & S_ISVTX) != 0 && (owner == 0 || owner == keeper || owner == geteuid());
    if ((step.folder_mode & S_IWOTH) != 0 && !stays) {
      return bad_config(cat("anyone could have put ", quote(step.path.string()), " there; keep ",
                            quote(path), " in a folder that not everyone may write to"));
    }
  }
  return {};
}

}  // namespace pudica::config
