#include "cli/tls/root_paths.h"

#include <fcntl.h>
#include <unistd.h>

#include "config/path_steps.h"
#include "shared/base/text.h"

namespace pudica::cli::tls {
namespace {

using config::PathStep;

constexpr mode_t kWritableByOthers = S_IWGRP | S_IWOTH;

// In a user namespace, the host's root has another number, which "/" shows.
bool is_another_users(const PathStep& step, const PathStep& top) {
  return step.facts && step.facts->st_uid != 0 && step.facts->st_uid != top.facts->st_uid;
}

Error not_for_root(const PathStep& step, std::string_view flaw, std::string_view way_out) {
  return {Category::kPermissionDenied, "NOT_OWNER",
          cat(quote(step.path.string()), " ", flaw, ", so root does not rely on it; ", way_out)};
}

}  // namespace

Result<> check_only_root_controls(const std::string& path) {
  if (geteuid() != 0) return {};
  const std::vector<PathStep> steps = PUDICA_TRY(config::steps_of(path));
  for (const PathStep& step : steps) {
    if (!step.facts) {
      if ((step.folder_mode & kWritableByOthers) == 0) continue;
      return not_for_root(step, "could be made by another user", "make it first");
    }
    if (is_another_users(step, steps.front())) {
      return not_for_root(step, cat("belongs to uid ", step.facts->st_uid),
                          "run this as that user, or keep the settings in a folder of root's");
    }
    // Nobody can replace what root has in a folder like /tmp.
    const mode_t mode = step.facts->st_mode;
    const bool passes_through = (mode & S_ISVTX) != 0 && &step != &steps.back();
    if ((mode & kWritableByOthers) != 0 && !S_ISLNK(mode) && !passes_through) {
      return not_for_root(step, "is writable by others", "run `chmod go-w` on it");
    }
  }
  return {};
}

Result<Fd> open_output_folder(const std::string& path) {
  const std::vector<PathStep> steps = PUDICA_TRY(config::steps_of(path));
  for (const PathStep& step : steps) {
    if (geteuid() == 0 && is_another_users(step, steps.front()) && S_ISLNK(step.facts->st_mode)) {
      return not_for_root(step, "is another user's link", "name the folder itself");
    }
  }
  const std::filesystem::path& place = steps.back().path;
  PUDICA_TRY(make_folder(place));
  Fd folder = PUDICA_TRY(open_file(place, O_PATH | O_DIRECTORY));
  std::error_code failure;
  if (std::filesystem::read_symlink(path_of(folder), failure) == place) return folder;
  if (failure) return system_error("cannot read /proc/self/fd", failure.value());
  return Error{Category::kFailedPrecondition, "NOT_OWNER",
               cat(quote(path), " was replaced meanwhile; choose a folder of your own")};
}

std::string path_of(const Fd& file) { return cat("/proc/self/fd/", file.get()); }

}  // namespace pudica::cli::tls
