// What root checks before it acts on a path, lest another user steer it to files that are not
// theirs. For anyone else these checks pass.
#pragma once

#include <string>

#include "shared/base/file.h"

namespace pudica::cli::tls {

// Whether only root can change what is at `path`, or where it leads. So the answer stays true.
Result<> check_only_root_controls(const std::string& path);

// Makes and opens a folder, which may be in another user's, but not behind a link of theirs.
Result<Fd> open_output_folder(const std::string& path);

// A path to what was opened, whatever has become of its name.
std::string path_of(const Fd& file);

}  // namespace pudica::cli::tls
