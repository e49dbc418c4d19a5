#include "config/path_steps.h"

#include <cerrno>
#include <deque>

#include "shared/base/text.h"

namespace pudica::config {

Result<std::vector<PathStep>> steps_of(const std::filesystem::path& path) {
  constexpr int kMaxLinks = 40;  // as in Linux
  const std::string following = cat("cannot follow ", quote(path.string()));
  std::error_code failure;
  const std::filesystem::path whole = absolute(path, failure);
  std::deque<std::filesystem::path> names(whole.begin(), whole.end());
  std::vector<PathStep> steps;
  std::filesystem::path folder;
  for (int links = 0; !failure && !names.empty();) {
    const std::filesystem::path name = std::move(names.front());
    names.pop_front();
    if (name.empty()) continue;
    PathStep& step = steps.emplace_back();
    step.path = name == "." ? folder : name == ".." ? folder.parent_path() : folder / name;
    folder = step.path;
    struct stat facts {};
    if (lstat(folder.parent_path().c_str(), &facts) == 0) step.folder_mode = facts.st_mode;
    if (lstat(folder.c_str(), &facts) != 0) {
      if (errno != ENOENT) return system_error(following, errno);
      continue;
    }
    step.facts = facts;
    if (!S_ISLNK(facts.st_mode)) continue;
    if (++links > kMaxLinks) return system_error(following, ELOOP);
    const std::filesystem::path target = read_symlink(folder, failure);
    names.insert(names.begin(), target.begin(), target.end());
    folder = folder.parent_path();
  }
  if (failure) return system_error(following, failure.value());
  return steps;
}

}  // namespace pudica::config
