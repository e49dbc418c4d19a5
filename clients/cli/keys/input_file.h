// Reads what is to be signed. A path of "-" is standard input.
#pragma once

#include <string>

#include "shared/base/result.h"

namespace pudica::cli {

// Of a file of any size. `hash` is a name such as "sha256".
Result<std::string> hash_file(const std::string& path, const std::string& hash);

// It stops reading once it has more than `enough` bytes.
Result<std::string> read_start_of_file(const std::string& path, size_t enough);

}  // namespace pudica::cli
