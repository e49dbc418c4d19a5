// Everything that a path passes through, for judging who can change where it leads.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <vector>

#include "shared/base/result.h"

namespace pudica::config {

struct PathStep {
  std::filesystem::path path;        // absolute, with no link before its last name
  std::optional<struct stat> facts;  // of a link, its own; none if nothing is there
  mode_t folder_mode = 0;            // of the folder that it is in
};

// From "/" on, with each link and then what it points to. The last step is where `path` leads.
Result<std::vector<PathStep>> steps_of(const std::filesystem::path& path);

}  // namespace pudica::config
