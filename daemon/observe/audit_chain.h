// The end of the audit log, or of its history, on disk: where records are added.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>

#include "shared/audit/format.h"
#include "shared/base/file.h"

namespace pudica::observe {

// Not thread-safe, but a descriptor from file() may be synced while records are added.
class AuditChain {
 public:
  // Finds the last whole record.
  static Result<AuditChain> open(const std::string& folder, audit::Series series);
  // Goes on from `head` in a new file, whatever the folder holds.
  static Result<AuditChain> begin_after(const std::string& folder, audit::Series series,
                                        audit::ChainHead head);

  // Writes all of the records or none.
  Result<> append(std::span<const audit::RecordBody> bodies, std::string_view time);

  // Takes back what was added since the current file had this size. The chain is of no use after.
  void abandon_from(uint64_t size);

  // Blocks past the file's end that are the file's own, so that writing them needs no free space.
  [[nodiscard]] uint64_t room() const { return allocated_ - std::min(allocated_, file_size_); }
  // Where the file system cannot do that, it only counts.
  Result<> allocate_room(uint64_t bytes);

  // Syncs the current file and begins the next, with `room` if it can be had. If not, it would
  // rather fail than give up room that the current file has.
  Result<> rotate(uint64_t room);

  // What someone else has done to the current file: "removed", "cut short" and so on, or nothing.
  [[nodiscard]] std::string_view damage() const;
  // Goes on in a sound file. Returns whether the damaged one's records could be put back.
  Result<bool> repair();

  [[nodiscard]] const audit::ChainHead& head() const { return head_; }
  [[nodiscard]] const audit::File& name() const { return name_; }
  [[nodiscard]] std::shared_ptr<const Fd> file() const { return file_; }
  [[nodiscard]] uint64_t file_size() const { return file_size_; }
  [[nodiscard]] uint64_t written_bytes() const { return written_bytes_; }
  // The part of a record that a crash left at the end, and that open() took away.
  [[nodiscard]] const std::string& torn_record() const { return torn_record_; }

 private:
  AuditChain(std::string folder, audit::Series series)
      : folder_(std::move(folder)), series_(series) {}
  Result<bool> resume(const audit::File& name);
  Result<> drop_torn_write();
  void release_room();
  static Result<Fd> create(const audit::File& name);
  Result<> put_back();
  void adopt(audit::File name, Fd file, uint64_t size);

  std::string folder_;
  audit::Series series_;
  audit::File name_;
  std::shared_ptr<const Fd> file_;
  uint64_t file_size_ = 0;  // up to the last whole record
  uint64_t allocated_ = 0;
  bool torn_write_ = false;
  audit::ChainHead head_;
  uint64_t written_bytes_ = 0;
  std::string torn_record_;
  // These two are kept for their capacity.
  std::string lines_;
  audit::ChainHead next_head_;
};

// Makes the folder if it is missing, and takes it for as long as the descriptor is open.
Result<Fd> lock_audit_folder(const std::string& folder);

// Whether `path` still leads to what `file` has open.
bool still_named(const std::string& path, const Fd& file);

Result<> sync_audit_file(const Fd& file);

}  // namespace pudica::observe
