#include "store/backends/sqlite_vfs.h"

#include <sqlite3.h>

#include <algorithm>
#include <vector>

namespace pudica::store {
namespace {

using Truncate = int (*)(const sqlite3_io_methods& real, sqlite3_file* file, sqlite3_int64 size);

// SQLite takes a database's length from its header. Only an undone creation leaves nothing.
int truncate_database(const sqlite3_io_methods& real, sqlite3_file* file, sqlite3_int64 size) {
  return size == 0 ? real.xTruncate(file, 0) : SQLITE_OK;
}

// Zeros end a log as well as the end of its file does, and they erase what it held.
int truncate_log(const sqlite3_io_methods& real, sqlite3_file* file, sqlite3_int64 size) {
  constexpr sqlite3_int64 kHeaderBytes = 32;
  std::vector<char> block(size_t{64} << 10);
  sqlite3_int64 length = 0;
  int status = real.xFileSize(file, &length);
  const sqlite3_int64 kept = std::min(length, std::max<sqlite3_int64>(size, kKeptLogBytes));
  for (sqlite3_int64 at = size; status == SQLITE_OK && at < kept;) {
    // The header goes first: after a crash, a part of the log would undo what the rest had done.
    const bool is_header = at == 0;
    const auto count = static_cast<int>(
        std::min<sqlite3_int64>(is_header ? kHeaderBytes : std::ssize(block), kept - at));
    status = real.xRead(file, block.data(), count, at);
    if (status == SQLITE_OK && std::count(block.begin(), block.begin() + count, 0) != count) {
      std::ranges::fill(block, 0);
      status = real.xWrite(file, block.data(), count, at);
      if (status == SQLITE_OK && is_header) status = real.xSync(file, SQLITE_SYNC_NORMAL);
    }
    at += count;
  }
  return status == SQLITE_OK && kept < length ? real.xTruncate(file, kept) : status;
}

// All files of one kind have the same methods.
template <Truncate kTruncate>
void replace_truncate(sqlite3_file* file) {
  static const sqlite3_io_methods real = *file->pMethods;
  static const sqlite3_io_methods replaced = [] {
    sqlite3_io_methods methods = real;
    methods.xTruncate = [](sqlite3_file* opened, sqlite3_int64 size) {
      return kTruncate(real, opened, size);
    };
    return methods;
  }();
  file->pMethods = &replaced;
}

template <LogIndex kIndex>
const char* register_vfs(const char* name, const char* base_name) {
  static sqlite3_vfs* const base = sqlite3_vfs_find(base_name);
  static sqlite3_vfs vfs = *base;
  vfs.zName = name;
  vfs.xOpen = [](sqlite3_vfs*, const char* path, sqlite3_file* file, int flags, int* granted) {
    const int status = base->xOpen(base, path, file, flags, granted);
    if (status != SQLITE_OK) return status;
    if ((flags & SQLITE_OPEN_MAIN_DB) != 0) replace_truncate<truncate_database>(file);
    if ((flags & SQLITE_OPEN_WAL) != 0) replace_truncate<truncate_log>(file);
    return status;
  };
  sqlite3_vfs_register(&vfs, 0);
  return name;
}

}  // namespace

const char* space_keeping_vfs(LogIndex index) {
  static const char* const in_file = register_vfs<LogIndex::kInFile>("pudica", "unix");
  static const char* const in_memory =
      register_vfs<LogIndex::kInMemory>("pudica-excl", "unix-excl");
  return index == LogIndex::kInFile ? in_file : in_memory;
}

}  // namespace pudica::store
