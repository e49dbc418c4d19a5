// The end of the audit log on disk, where records are added.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "shared/audit/format.h"
#include "shared/base/file.h"

namespace pudica::observe {

// Not thread-safe, but a descriptor from file() may be synced while records are added.
class AuditChain {
 public:
  // Locks the folder and finds the last whole record.
  static Result<AuditChain> open(const std::string& folder);

  // Writes all of the records or none.
  Result<> append(std::span<const audit::RecordBody> bodies, std::string_view time);

  // Syncs the current file and begins the next.
  Result<> rotate();

  // Whether someone moved or removed the current file, so that records no longer reach the folder.
  [[nodiscard]] bool displaced() const;

  [[nodiscard]] const audit::ChainHead& head() const { return head_; }
  [[nodiscard]] std::shared_ptr<const Fd> file() const { return file_; }
  [[nodiscard]] uint64_t file_size() const { return file_size_; }
  [[nodiscard]] uint64_t written_bytes() const { return written_bytes_; }
  // The part of a record that a crash left at the end, and that open() took away.
  [[nodiscard]] const std::string& torn_record() const { return torn_record_; }

 private:
  AuditChain() = default;
  Result<bool> resume(const std::string& path);
  Result<> drop_torn_write();

  std::string folder_;
  Fd folder_lock_;
  std::string path_;
  std::shared_ptr<const Fd> file_;
  uint64_t file_size_ = 0;  // up to the last whole record
  bool torn_write_ = false;
  audit::ChainHead head_;
  uint64_t written_bytes_ = 0;
  std::string torn_record_;
  std::string lines_;  // kept for its capacity
};

Result<> sync_audit_file(const Fd& file);

}  // namespace pudica::observe
