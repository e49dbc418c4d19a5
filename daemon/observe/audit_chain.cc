#include "observe/audit_chain.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "shared/base/text.h"

namespace pudica::observe {
namespace {

constexpr mode_t kFileMode = 0640;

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

}  // namespace

Result<AuditChain> AuditChain::open(const std::string& folder) {
  AuditChain chain;
  chain.folder_ = folder;
  PUDICA_TRY(make_folder(folder, 0750));
  chain.folder_lock_ = PUDICA_TRY(open_file(folder, O_RDONLY | O_DIRECTORY));
  if (flock(chain.folder_lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    return Error{Category::kFailedPrecondition, "AUDIT_FAILED",
                 cat("another daemon writes its audit log to ", quote(folder),
                     "; give each its own folder")};
  }
  for (auto files = PUDICA_TRY(audit::list_files(folder)); !files.empty(); files.pop_back()) {
    if (PUDICA_TRY(chain.resume(files.back().path))) return chain;
  }
  PUDICA_TRY(chain.rotate());
  return chain;
}

// False if the file holds no whole record, as after a crash just past a rotation. It is removed.
Result<bool> AuditChain::resume(const std::string& path) {
  Fd file = PUDICA_TRY(open_file(path, O_RDWR | O_APPEND));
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
  path_ = path;
  file_ = std::make_shared<Fd>(std::move(file));
  file_size_ = whole;
  torn_write_ = whole != static_cast<uint64_t>(size);
  return true;
}

Result<> AuditChain::drop_torn_write() {
  if (torn_write_ && ftruncate(file_->get(), static_cast<off_t>(file_size_)) != 0) {
    return system_error("cannot cut a torn record off the audit log", errno);
  }
  torn_write_ = false;
  return {};
}

Result<> AuditChain::append(std::span<const audit::RecordBody> bodies, std::string_view time) {
  PUDICA_TRY(drop_torn_write());
  audit::ChainHead head = head_;
  lines_.clear();
  for (const audit::RecordBody& body : bodies) audit::append_record(lines_, head, time, body);
  if (Result<> written = write_all(file_->get(), lines_, path_); !written.ok()) {
    torn_write_ = true;
    static_cast<void>(drop_torn_write());  // The next append tries again.
    return written;
  }
  head_ = std::move(head);
  file_size_ += lines_.size();
  written_bytes_ += lines_.size();
  return {};
}

Result<> AuditChain::rotate() {
  if (file_) {
    // Otherwise a power cut could keep the new file's records and lose those before them.
    PUDICA_TRY(drop_torn_write());
    PUDICA_TRY(sync_audit_file(*file_));
  }
  const std::string path = audit::file_at(folder_, head_.sequence + 1).path;
  Fd file = PUDICA_TRY(open_file(path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL, kFileMode));
  if (Result<> synced = sync_parent(path); !synced.ok()) {
    unlink(path.c_str());
    return synced;
  }
  path_ = path;
  file_ = std::make_shared<Fd>(std::move(file));
  file_size_ = 0;
  return {};
}

bool AuditChain::displaced() const {
  struct stat named {};
  struct stat held {};
  return stat(path_.c_str(), &named) != 0 || fstat(file_->get(), &held) != 0 ||
         named.st_dev != held.st_dev || named.st_ino != held.st_ino;
}

Result<> sync_audit_file(const Fd& file) {
  if (fdatasync(file.get()) != 0) return system_error("cannot sync the audit log", errno);
  return {};
}

}  // namespace pudica::observe
