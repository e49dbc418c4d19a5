#include "store/backends/sqlite_backend.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "shared/base/file.h"
#include "shared/base/text.h"
#include "store/backends/sqlite_vfs.h"
#include "store/core/formats.h"

namespace pudica::store {
namespace {

constexpr uint32_t kApplicationId = 0x50444b53;  // "PDKS"
constexpr int kLongestEntry = 4 << 20;

// Each deletion adds a small row, so the reserve grows with the keys that could be deleted.
uint64_t with_reserve(uint64_t used_bytes) { return used_bytes + used_bytes / 4 + (1 << 20); }

// Gives a file its blocks ahead of time, so that writing there needs no free space.
class Allocation {
 public:
  Result<> extend(const Fd& file, uint64_t size, const std::string& path) {
    if (size <= size_) return {};
    // From 0 at first, as a copied file may have holes.
    const int failure =
        posix_fallocate(file.get(), static_cast<off_t>(size_), static_cast<off_t>(size - size_));
    if (failure != 0) return system_error(cat("cannot use the store ", quote(path)), failure);
    size_ = size;
    return {};
  }

 private:
  uint64_t size_ = 0;
};

Error not_a_store(const std::string& path) {
  return {Category::kFailedPrecondition, "NOT_A_STORE",
          cat(quote(path), " is not a Pudica store, or its start is damaged; check the path, or ",
              "move the file away and run `pudica restore`")};
}

// Reads the file's own header, because SQLite writes even to a database that it only opens.
// Returns whether the file is new.
Result<bool> check_file_header(const Fd& file, const std::string& path) {
  std::array<uint32_t, 25> words{};
  const ssize_t size = pread(file.get(), words.data(), sizeof words, 0);
  if (size < 0) return system_error(cat("cannot read ", quote(path)), errno);
  if (size == 0) return true;
  if (__builtin_bswap32(words[17]) != kApplicationId) return not_a_store(path);
  PUDICA_TRY(check_format(__builtin_bswap32(words[15]), cat("the store ", quote(path))));
  return false;
}

class Connection {
 public:
  static Result<Connection> open(const std::string& path, LogIndex index) {
    sqlite3* handle = nullptr;
    const int status =
        sqlite3_open_v2(path.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        space_keeping_vfs(index));
    Connection connection(path, handle);
    if (status != SQLITE_OK) return connection.failure(status);
    // Whoever wrote the file must not get to run SQL here.
    sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    for (const int feature : {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW,
                              SQLITE_DBCONFIG_TRUSTED_SCHEMA}) {
      sqlite3_db_config(handle, feature, 0, nullptr);
    }
    sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, kLongestEntry);
    sqlite3_busy_timeout(handle, 2000);
    int keep_log = 1;
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_PERSIST_WAL, &keep_log);
    return connection;
  }

  [[nodiscard]] std::string log_path() const {
    return sqlite3_filename_wal(sqlite3_db_filename(handle_.get(), "main"));
  }

  Result<uint64_t> number(std::string_view sql) {
    return parse_number(PUDICA_TRY(run(sql))).value_or(0);
  }

  Result<> execute(const std::string& script) {
    errno = 0;
    const int status = sqlite3_exec(handle_.get(), script.c_str(), nullptr, nullptr, nullptr);
    return status == SQLITE_OK ? Result<>() : failure(status);
  }

  // Returns the first column of the first row, if there is one.
  Result<std::string> run(std::string_view sql,
                          std::initializer_list<std::string_view> blobs = {}) {
    Statement& statement = statements_[sql];
    if (!statement) {
      sqlite3_stmt* prepared = nullptr;
      const int status = sqlite3_prepare_v2(handle_.get(), sql.data(), static_cast<int>(sql.size()),
                                            &prepared, nullptr);
      if (status != SQLITE_OK) return failure(status);
      statement.reset(prepared);
    }
    int index = 0;
    for (const std::string_view blob : blobs) {
      sqlite3_bind_blob64(statement.get(), ++index, blob.data(), blob.size(), SQLITE_STATIC);
    }
    Result<std::string> value = std::string();
    errno = 0;
    if (const int status = sqlite3_step(statement.get()); status == SQLITE_ROW) {
      const void* bytes = sqlite3_column_blob(statement.get(), 0);
      value = std::string(as_view(bytes, sqlite3_column_bytes(statement.get(), 0)));
    } else if (status != SQLITE_DONE) {
      value = failure(status);
    }
    sqlite3_reset(statement.get());
    sqlite3_clear_bindings(statement.get());
    return value;
  }

  Result<std::vector<std::string>> read(std::span<const std::string> names) {
    std::vector<std::string> values;
    for (const std::string& name : names) {
      Result<std::string> value = run("SELECT value FROM entries WHERE name = ?", {name});
      if (!value.ok() && value.error().category != Category::kDataLoss) return value.error();
      values.push_back(value.ok() ? *std::move(value) : "");
    }
    return values;
  }

 private:
  struct Release {
    void operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Release>;

  Connection(std::string path, sqlite3* handle) : path_(std::move(path)), handle_(handle) {}

  [[nodiscard]] Error failure(int status) const {
    // sqlite3_system_errno misses a write that fails during a commit.
    const int cause = status == SQLITE_FULL ? ENOSPC : errno;
    const std::string store = cat("the store ", quote(path_));
    switch (status) {
      case SQLITE_FULL:
      case SQLITE_IOERR:
      case SQLITE_CANTOPEN:
        return system_error(cat("cannot use ", store), cause != 0 ? cause : EIO);
      case SQLITE_BUSY:
        return {Category::kUnavailable, "STORE_BUSY",
                cat("another program has locked ", store, "; close it and try again")};
      case SQLITE_CORRUPT:
      case SQLITE_NOTADB:
      case SQLITE_TOOBIG:
      case SQLITE_ERROR:  // The table is not what it was.
        return {Category::kDataLoss, "STORE_DAMAGED",
                cat(store, " is damaged (", printable(sqlite3_errmsg(handle_.get())),
                    "); move it away and run `pudica restore --force` with a backup")};
      default:
        return {Category::kInternal, "SYSTEM_ERROR",
                cat("cannot use ", store, ": ", sqlite3_errstr(status))};
    }
  }

  std::string path_;
  std::unique_ptr<sqlite3, Release> handle_;
  std::map<std::string_view, Statement> statements_;  // by their text, which is a literal
};

class SqliteSnapshot : public View {
 public:
  explicit SqliteSnapshot(Connection connection) : connection_(std::move(connection)) {}

  Result<std::vector<std::string>> read(std::span<const std::string> names) override {
    return connection_.read(names);
  }

 private:
  Connection connection_;
};

class SqliteBackend : public Backend {
 public:
  SqliteBackend(std::string path, Fd lock, Connection connection, LogIndex index)
      : path_(std::move(path)),
        lock_(std::move(lock)),
        connection_(std::move(connection)),
        index_(index) {
    (void)make_room(Room::kFree);  // A full disk must not keep the store from opening.
  }

  Result<std::vector<std::string>> read(std::span<const std::string> names) override {
    return connection_.read(names);
  }

  Result<std::unique_ptr<View>> snapshot() override {
    Connection reader = PUDICA_TRY(Connection::open(path_, index_));
    // A transaction takes its snapshot at its first read.
    PUDICA_TRY(reader.execute("BEGIN; SELECT 1 FROM entries LIMIT 1"));
    return std::make_unique<SqliteSnapshot>(std::move(reader));
  }

  Result<bool> commit(std::string_view head, const Writes& writes) override {
    Result<bool> committed = transact(head, writes);
    if (!committed.ok() || room_ == Room::kFree) is_refusing_ = !committed.ok();
    return committed;
  }

  // Voiding a refused commit takes a write of the anchor, which a full disk must not cost each
  // call.
  Result<> rehearse(const Writes& writes) override {
    if (!is_refusing_) return {};
    PUDICA_TRY(connection_.run("BEGIN IMMEDIATE"));
    Result<> written = write(writes);
    (void)connection_.run("ROLLBACK");
    return written;
  }

  Result<> stage(const Writes& writes) override {
    PUDICA_TRY(transact(std::nullopt, writes));
    return {};
  }

  Result<> remove_range(std::string_view from, std::string_view to) override {
    // In small transactions, so that the log stays small too.
    while (!PUDICA_TRY(connection_.run("SELECT name FROM entries WHERE name >= ? AND name < ?",
                                       {from, to}))
                .empty()) {
      PUDICA_TRY(
          connection_.run("DELETE FROM entries WHERE rowid IN "
                          "(SELECT rowid FROM entries WHERE name >= ? AND name < ? LIMIT 4096)",
                          {from, to}));
      if (PUDICA_TRY(connection_.run("SELECT changes()")) == "0") break;
    }
    return {};
  }

  // The database itself is covered by secure_delete. A snapshot in use keeps the log as it is.
  void scrub() override {
    (void)connection_.execute(
        "PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 2000");
  }

  void allow(Room room) override { room_ = room; }

  [[nodiscard]] DiskSpace disk_space() const override {
    struct statvfs disk {};
    if (fstatvfs(lock_.get(), &disk) != 0) return {};
    return {disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize};
  }

  [[nodiscard]] std::string location() const override { return quote(path_); }

 private:
  // The database has blocks for all that its log holds, so the log can always be emptied into it.
  Result<> make_room(Room room) {
    const uint64_t page_size = PUDICA_TRY(connection_.number("PRAGMA page_size"));
    const uint64_t pages = PUDICA_TRY(connection_.number("PRAGMA page_count"));
    const uint64_t unused = PUDICA_TRY(connection_.number("PRAGMA freelist_count"));
    PUDICA_TRY(database_.extend(lock_, pages * page_size, path_));
    if (room == Room::kReserve) return {};
    if (!log_has_room_) {
      const Fd log = PUDICA_TRY(open_file(connection_.log_path(), O_RDWR));
      PUDICA_TRY(Allocation().extend(log, kKeptLogBytes, path_));
      log_has_room_ = true;
    }
    return database_.extend(lock_, with_reserve((pages - std::min(pages, unused)) * page_size),
                            path_);
  }

  // If the log cannot grow, it starts again at its beginning.
  Result<bool> transact(std::optional<std::string_view> head, const Writes& writes) {
    Result<bool> committed = transact_once(head, writes);
    if (committed.ok() || committed.error().reason != "DISK_FULL") return committed;
    (void)connection_.execute("PRAGMA wal_checkpoint(PASSIVE)");
    return transact_once(head, writes);
  }

  Result<bool> transact_once(std::optional<std::string_view> head, const Writes& writes) {
    PUDICA_TRY(connection_.run("BEGIN IMMEDIATE"));
    Result<bool> committed = write_and_commit(head, writes);
    if (!committed.ok() || !*committed) (void)connection_.run("ROLLBACK");
    return committed;
  }

  Result<bool> write_and_commit(std::optional<std::string_view> head, const Writes& writes) {
    if (head && PUDICA_TRY(read_one(std::string(kHeadEntry))) != *head) return false;
    PUDICA_TRY(write(writes));
    PUDICA_TRY(connection_.run("COMMIT"));
    return true;
  }

  Result<> write(const Writes& writes) {
    for (const auto& [name, value] : writes) {
      PUDICA_TRY(value ? connection_.run("REPLACE INTO entries VALUES (?, ?)", {name, *value})
                       : connection_.run("DELETE FROM entries WHERE name = ?", {name}));
    }
    return make_room(room_);
  }

  std::string path_;
  Fd lock_;  // Closed last: closing any descriptor of the file drops SQLite's own locks.
  Connection connection_;
  const LogIndex index_;
  Room room_ = Room::kFree;
  Allocation database_;
  bool log_has_room_ = false;
  bool is_refusing_ = false;  // since a commit failed, none has succeeded outside the reserve
};

Result<Connection> open_for_writing(const std::string& path, LogIndex index) {
  Connection connection = PUDICA_TRY(Connection::open(path, index));
  PUDICA_TRY(connection.execute("PRAGMA synchronous = FULL"));
  if (PUDICA_TRY(connection.run("PRAGMA page_count")) == "0") {
    PUDICA_TRY(connection.execute(
        cat("BEGIN; PRAGMA application_id = ", kApplicationId, "; PRAGMA user_version = ", kFormat,
            "; CREATE TABLE entries (name BLOB PRIMARY KEY, value BLOB NOT NULL); COMMIT")));
  }
  PUDICA_TRY(connection.execute(
      "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -8192;"
      "PRAGMA journal_size_limit = 8388608; PRAGMA temp_store = MEMORY"));
  return connection;
}

}  // namespace

Result<std::unique_ptr<Backend>> open_sqlite_backend(const Options& options) {
  // An absolute path is never one of SQLite's special names.
  std::error_code ignored;
  const std::string path = std::filesystem::absolute(options.path, ignored);
  Fd lock = PUDICA_TRY(open_file(path, O_RDWR | O_CREAT));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return system_error(cat("cannot lock ", quote(path)), errno);
    return Error{Category::kFailedPrecondition, "STORE_IN_USE",
                 cat("the store ", quote(path), " is in use by another pudicad; stop that first")};
  }
  const bool is_new = PUDICA_TRY(check_file_header(lock, path));
  if (is_new) PUDICA_TRY(sync_parent(path));

  LogIndex index = LogIndex::kInFile;
  Result<Connection> opened = open_for_writing(path, index);
  // SQLite frees the index's file at each start, and may not get the space back.
  if (!opened.ok() && opened.error().reason == "DISK_FULL") {
    index = LogIndex::kInMemory;
    opened = open_for_writing(path, index);
  }
  if (!opened.ok()) return opened.error();
  return std::make_unique<SqliteBackend>(path, std::move(lock), *std::move(opened), index);
}

}  // namespace pudica::store
