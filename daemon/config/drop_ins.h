// The folder of files that add to the config: grants, quotas, approvals and [tls].
#pragma once

#include <filesystem>
#include <vector>

#include "config/config.h"

namespace pudica::config {

// Of the config, and of all its drop-in files together.
inline constexpr size_t kMaxFileSize = size_t{16} << 20;

// The config file's path with ".d" appended. Under --dev alone, the file would be DIR/pudicad.toml.
// Empty if the flags name neither.
std::filesystem::path drop_in_folder(const Flags& flags);

// Its *.toml files, by name. The folder need not exist.
Result<std::vector<std::string>> find_drop_ins(const Flags& flags);

// Whether `path`, which is the file `drop_in` or one that it names, is safe from a stranger's
// edits.
Result<> check_not_public(const std::string& path, const std::string& drop_in);

}  // namespace pudica::config
