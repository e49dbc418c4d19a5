// Puts records into the audit log, through a full disk and past whoever meddles with its files.
#pragma once

#include <atomic>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "observe/audit_chain.h"
#include "observe/audit_retention.h"

namespace pudica::observe {

// Ordinary records (uses and refusals) are written only while the file has its reserve of room.
// The others tell of what has happened regardless, and may use the reserve up.
// Not thread-safe, except for writable().
class AuditWriter {
 public:
  AuditWriter(const AuditOptions& options, Fd folder_lock, AuditChain chain);

  [[nodiscard]] bool failing() const { return failing_.load(std::memory_order_relaxed); }
  Result<> writable() const;
  // An error stops ordinary records until tend() succeeds.
  Result<> fail_on(const Result<>& result);

  Result<> write(std::span<const audit::RecordBody> bodies);
  Result<> write_from_reserve(std::span<const audit::RecordBody> bodies, std::string_view time);
  // From the reserve too. If even that fails, the record waits in memory.
  Result<> write_or_keep(audit::RecordBody body);

  // Logs, counts and records that someone else has been at the files.
  void record_damage(std::string_view detail);

  // Mends a damaged file, closes a full one, and tries to end a failure.
  void tend();
  [[nodiscard]] bool file_is_full() const { return chain_.file_size() >= sizes_.file; }

  // The current file has something for the history. write_or_keep() says so by itself.
  void mark_for_history() { only_ordinary_ = false; }
  // Whether this run wrote all of these records, as one file that has nothing for the history.
  [[nodiscard]] bool needs_no_history(uint64_t first, uint64_t last) const;
  void forget_files_through(uint64_t sequence);

  [[nodiscard]] const AuditChain& chain() const { return chain_; }
  [[nodiscard]] uint64_t failures() const { return failures_; }
  [[nodiscard]] uint64_t damages() const { return damages_; }
  [[nodiscard]] size_t waiting() const { return backlog_.size(); }

 private:
  Result<> make_room(uint64_t bytes);
  Result<> write_backlog();
  Result<> repair_if_damaged();
  Result<> rotate_if_full();
  Result<> resume();

  const AuditOptions& options_;
  AuditSizes sizes_;
  Fd folder_lock_;
  AuditChain chain_;

  bool only_ordinary_ = false;
  std::map<uint64_t, uint64_t> ordinary_files_;  // their first records, and their last

  std::atomic<bool> failing_{false};
  std::string failure_;
  std::vector<audit::RecordBody> backlog_;
  uint64_t lost_records_ = 0;
  uint64_t failures_ = 0;
  uint64_t damages_ = 0;
};

}  // namespace pudica::observe
