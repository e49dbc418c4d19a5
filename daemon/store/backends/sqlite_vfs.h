// SQLite's own file layer, except that a database and its log keep their blocks when SQLite
// shortens them: on a full disk, whatever is freed may be gone at once.
#pragma once

#include <cstdint>

namespace pudica::store {

// The log keeps this much, which holds the largest change to a key.
inline constexpr int64_t kKeptLogBytes = int64_t{1} << 20;

enum class LogIndex : uint8_t {
  kInFile,
  kInMemory,  // needs no disk, and locks other programs out of the database
};

// The name to open a database with.
const char* space_keeping_vfs(LogIndex index);

}  // namespace pudica::store
