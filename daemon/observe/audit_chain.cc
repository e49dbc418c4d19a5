#include "observe/audit_chain.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "shared/audit/line_reader.h"
#include "shared/base/text.h"

namespace pudica::observe {
namespace {

constexpr mode_t kFileMode = 0640;
constexpr uint64_t kAllocationUnit = 65536;

// Where the last newline before `end` is followed, or 0 if there is none.
Result<uint64_t> line_start_before(const Fd& file, uint64_t end) {
  std::string block;
  while (end > 0) {
    block.resize(std::min<uint64_t>(end, 4096));
    end -= block.size();
    if (pread(file.get(), block.data(), block.size(), static_cast<off_t>(end)) < 0) {
      return system_error("cannot read the audit log", errno);
    }
    if (const size_t newline = block.rfind('\n'); newline != std::string::npos) {
      return end + newline + 1;
    }
  }
  return 0;
}

Result<std::string> read_line(const Fd& file, uint64_t start, uint64_t end) {
  std::string line(std::min<uint64_t>(end - start, audit::kLongestLine), '\0');
  if (pread(file.get(), line.data(), line.size(), static_cast<off_t>(start)) < 0) {
    return system_error("cannot read the audit log", errno);
  }
  return line;
}

// From `from` on and no earlier: when tmpfs fails, it frees what the range had been given before.
Result<uint64_t> allocate(const Fd& file, uint64_t from, uint64_t to) {
  to = (to + kAllocationUnit - 1) / kAllocationUnit * kAllocationUnit;
  if (to > from &&
      fallocate(file.get(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(from),
                static_cast<off_t>(to - from)) != 0 &&
      errno != EOPNOTSUPP) {
    return system_error("cannot make room for the audit log", errno);
  }
  return std::max(from, to);
}

// So that its name is free, and it is still there to be looked at.
Result<> set_aside(const std::string& path) {
  const std::string aside = cat(path, ".", to_hex(random_bytes(4)), ".foreign");
  if (rename(path.c_str(), aside.c_str()) == 0 || errno == ENOENT) return {};
  return system_error("cannot move a foreign file out of the audit log", errno);
}

}  // namespace

Result<AuditChain> AuditChain::open(const std::string& folder, audit::Series series) {
  AuditChain chain(folder, series);
  for (auto files = PUDICA_TRY(audit::list_files(folder, series)); !files.empty();
       files.pop_back()) {
    if (PUDICA_TRY(chain.resume(files.back()))) return chain;
  }
  PUDICA_TRY(chain.rotate(0));
  return chain;
}

Result<AuditChain> AuditChain::begin_after(const std::string& folder, audit::Series series,
                                           audit::ChainHead head) {
  AuditChain chain(folder, series);
  chain.head_ = std::move(head);
  PUDICA_TRY(chain.rotate(0));
  return chain;
}

void AuditChain::adopt(audit::File name, Fd file, uint64_t size) {
  struct stat status {};
  fstat(file.get(), &status);
  allocated_ = static_cast<uint64_t>(status.st_blocks) * 512 / kAllocationUnit * kAllocationUnit;
  name_ = std::move(name);
  file_ = std::make_shared<Fd>(std::move(file));
  file_size_ = size;
  torn_write_ = false;
}

// False if the file holds no whole record, as after a crash just past a rotation. It is removed.
Result<bool> AuditChain::resume(const audit::File& name) {
  const std::string& path = name.path;
  Fd file = PUDICA_TRY(audit::open_regular_file(path, O_RDWR | O_APPEND));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (size < 0) return system_error("cannot read the audit log", errno);
  const uint64_t whole = PUDICA_TRY(line_start_before(file, size));
  torn_record_ += PUDICA_TRY(read_line(file, whole, size));
  if (whole == 0) {
    if (unlink(path.c_str()) != 0) return system_error("cannot remove an empty audit file", errno);
    return false;
  }

  const uint64_t start = PUDICA_TRY(line_start_before(file, whole - 1));
  const std::string line = PUDICA_TRY(read_line(file, start, whole - 1));
  const audit::RecordView record(line);
  if (!record.well_formed()) {
    const bool newer = record.number("v").value_or(0) > audit::kVersion;
    return Error{Category::kDataLoss, "AUDIT_FAILED",
                 cat("the last line of ", quote(path),
                     newer ? " is from a newer Pudica; upgrade, or" : " is not an audit record;",
                     " keep the folder under another name to begin a new log")};
  }
  head_ = record.as_head();
  adopt(name, std::move(file), whole);
  torn_write_ = whole != static_cast<uint64_t>(size);
  return true;
}

Result<> AuditChain::drop_torn_write() {
  if (!torn_write_) return {};
  // Cutting a file also frees its room, so only do it if part of a record did get there.
  if (lseek(file_->get(), 0, SEEK_END) > static_cast<off_t>(file_size_)) {
    if (ftruncate(file_->get(), static_cast<off_t>(file_size_)) != 0) {
      return system_error("cannot cut a torn record off the audit log", errno);
    }
    const uint64_t had = room();
    allocated_ = 0;
    static_cast<void>(allocate_room(had));
  }
  torn_write_ = false;
  return {};
}

void AuditChain::abandon_from(uint64_t size) {
  file_size_ = size;
  allocated_ = 0;
  torn_write_ = true;
  static_cast<void>(drop_torn_write());
  if (size == 0) unlink(name_.path.c_str());
}

Result<> AuditChain::allocate_room(uint64_t bytes) {
  if (room() >= bytes) return {};
  allocated_ = PUDICA_TRY(allocate(*file_, std::max(allocated_, file_size_), file_size_ + bytes));
  return {};
}

Result<> AuditChain::append(std::span<const audit::RecordBody> bodies, std::string_view time) {
  PUDICA_TRY(drop_torn_write());
  next_head_ = head_;
  lines_.clear();
  for (const audit::RecordBody& body : bodies) audit::append_record(lines_, next_head_, time, body);
  if (Result<> written = write_all(file_->get(), lines_, name_.path); !written.ok()) {
    torn_write_ = true;
    static_cast<void>(drop_torn_write());  // The next append tries again.
    return written;
  }
  std::swap(head_, next_head_);
  file_size_ += lines_.size();
  written_bytes_ += lines_.size();
  return {};
}

void AuditChain::release_room() {
  // To the length that the file has, which is not ours if someone has cut it.
  if (room() > 0) std::ignore = ftruncate(file_->get(), lseek(file_->get(), 0, SEEK_END));
  allocated_ = 0;
}

Result<Fd> AuditChain::create(const audit::File& name) {
  PUDICA_TRY(set_aside(name.path));
  Fd file = PUDICA_TRY(open_file(name.path, O_RDWR | O_APPEND | O_CREAT | O_EXCL, kFileMode));
  if (const Result<> synced = sync_parent(name.path); !synced.ok()) {
    unlink(name.path.c_str());
    return synced.error();
  }
  return file;
}

Result<> AuditChain::rotate(uint64_t room) {
  if (file_) {
    // Otherwise a power cut could keep the new file's records and lose those before them.
    PUDICA_TRY(drop_torn_write());
    PUDICA_TRY(sync_audit_file(*file_));
  }
  audit::File name = audit::file_at(folder_, head_.sequence + 1, series_);
  Fd file = PUDICA_TRY(create(name));
  if (const Result<uint64_t> given = allocate(file, 0, room); !given.ok() && this->room() > 0) {
    unlink(name.path.c_str());
    return given.error();
  }
  release_room();
  adopt(std::move(name), std::move(file), 0);
  return {};
}

std::string_view AuditChain::damage() const {
  const auto size = static_cast<uint64_t>(lseek(file_->get(), 0, SEEK_END));
  if (size < file_size_) return "cut short";
  if (size > file_size_ && !torn_write_) return "written to by another program";
  if (still_named(name_.path, *file_)) return "";
  return access(name_.path.c_str(), F_OK) == 0 ? "replaced" : "removed";
}

// A file that has lost its name can still be read through its descriptor.
Result<> AuditChain::put_back() {
  Fd copy = PUDICA_TRY(create(name_));
  bool copied = fcntl(copy.get(), F_SETFL, 0) == 0;  // sendfile does not append.
  for (off_t done = 0; copied && done < static_cast<off_t>(file_size_);) {
    copied = sendfile(copy.get(), file_->get(), &done, file_size_ - done) > 0;
  }
  if (!copied || fcntl(copy.get(), F_SETFL, O_APPEND) != 0) {
    const int cause = errno;
    unlink(name_.path.c_str());
    return system_error("cannot put the audit file back", cause);
  }
  adopt(name_, std::move(copy), file_size_);
  return {};
}

Result<bool> AuditChain::repair() {
  if (!still_named(name_.path, *file_) && put_back().ok()) return true;
  release_room();
  PUDICA_TRY(rotate(0));
  return false;
}

Result<Fd> lock_audit_folder(const std::string& folder) {
  PUDICA_TRY(make_folder(folder, 0750));
  Fd lock = PUDICA_TRY(open_file(folder, O_RDONLY | O_DIRECTORY));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return Error{Category::kFailedPrecondition, "AUDIT_FAILED",
                 cat("another daemon writes its audit log to ", quote(folder),
                     "; give each its own folder")};
  }
  return lock;
}

bool still_named(const std::string& path, const Fd& file) {
  struct stat named {};
  struct stat held {};
  return stat(path.c_str(), &named) == 0 && fstat(file.get(), &held) == 0 &&
         named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

Result<> sync_audit_file(const Fd& file) {
  if (fdatasync(file.get()) != 0) return system_error("cannot sync the audit log", errno);
  return {};
}

}  // namespace pudica::observe
