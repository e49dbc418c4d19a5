#include "observe/audit_writer.h"

#include <cerrno>
#include <filesystem>

#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica::observe {
namespace {

constexpr size_t kLongestBacklog = 4096;
constexpr size_t kMostOrdinaryFiles = 65536;  // Others are read before they are pruned.
constexpr size_t kLineOverhead = 144;         // what append_record puts around a body

Error audit_failed() {
  return Error{Category::kUnavailable, "AUDIT_FAILED",
               "the daemon cannot write its audit log; its operator must free or mend that disk",
               std::chrono::seconds(1)};
}

}  // namespace

AuditWriter::AuditWriter(const AuditOptions& options, Fd folder_lock, AuditChain chain)
    : options_(options),
      sizes_(options, measure_disk(options.path)),
      folder_lock_(std::move(folder_lock)),
      chain_(std::move(chain)) {}

Result<> AuditWriter::writable() const { return failing() ? audit_failed() : Result<>(); }

Result<> AuditWriter::fail_on(const Result<>& result) {
  if (result.ok()) return {};
  ++failures_;
  if (!failing_.exchange(true)) {
    failure_ = result.error().message;
    log_error(cat("signing stops until the audit log can be written: ", failure_));
  }
  return audit_failed();
}

// For `bytes` beside the reserve. It takes more than that, so that few writes ask the disk.
Result<> AuditWriter::make_room(uint64_t bytes) {
  if (chain_.room() >= sizes_.reserve + bytes) return {};
  PUDICA_TRY(chain_.allocate_room(sizes_.reserve));
  if (const AuditDisk disk = measure_disk(options_.path);
      disk.capacity > 0 && disk.free < sizes_.stop_below + sizes_.reserve + bytes) {
    return system_error("cannot make room for the audit log", ENOSPC);
  }
  return chain_.allocate_room(2 * sizes_.reserve + bytes);
}

Result<> AuditWriter::write(std::span<const audit::RecordBody> bodies) {
  PUDICA_TRY(writable());
  if (bodies.empty()) return {};
  uint64_t bytes = 0;
  for (const audit::RecordBody& body : bodies) {
    bytes += body.records() * (body.json().size() + kLineOverhead);
  }
  PUDICA_TRY(fail_on(make_room(bytes)));
  return fail_on(chain_.append(bodies, audit::record_time_now()));
}

Result<> AuditWriter::write_backlog() {
  if (backlog_.empty()) return {};
  PUDICA_TRY(chain_.append(backlog_, audit::record_time_now()));
  backlog_.clear();
  mark_for_history();
  return {};
}

Result<> AuditWriter::write_from_reserve(std::span<const audit::RecordBody> bodies,
                                         std::string_view time) {
  PUDICA_TRY(fail_on(write_backlog()));
  PUDICA_TRY(fail_on(chain_.append(bodies, time)));
  if (!failing()) static_cast<void>(fail_on(make_room(0)));
  return {};
}

Result<> AuditWriter::write_or_keep(audit::RecordBody body) {
  mark_for_history();
  Result<> written = write_from_reserve({&body, 1}, audit::record_time_now());
  if (written.ok()) return {};
  if (backlog_.size() == kLongestBacklog) {
    ++lost_records_;
  } else {
    body.add("happened", audit::record_time_now());
    backlog_.push_back(std::move(body));
  }
  return written;
}

void AuditWriter::record_damage(std::string_view detail) {
  ++damages_;
  log_error(cat("the audit log was damaged: ", detail));
  static_cast<void>(write_or_keep(audit::RecordBody("damage").add("detail", detail)));
}

Result<> AuditWriter::repair_if_damaged() {
  const std::string_view damage = chain_.damage();
  if (damage.empty()) return {};
  if (!still_named(options_.path, folder_lock_)) {
    folder_lock_ = PUDICA_TRY(lock_audit_folder(options_.path));
  }
  const std::string name = std::filesystem::path(chain_.name().path).filename();
  const bool put_back = PUDICA_TRY(chain_.repair());
  record_damage(cat(name, " was ", damage, put_back ? ", and its records were put back" : ""));
  return {};
}

Result<> AuditWriter::rotate_if_full() {
  if (!file_is_full()) return {};
  const uint64_t first = chain_.name().first_sequence;
  PUDICA_TRY(chain_.rotate(sizes_.reserve));
  if (std::exchange(only_ordinary_, true) && ordinary_files_.size() < kMostOrdinaryFiles) {
    ordinary_files_[first] = chain_.head().sequence;
  }
  return {};
}

Result<> AuditWriter::resume() {
  PUDICA_TRY(write_backlog());
  PUDICA_TRY(make_room(sizes_.reserve));
  PUDICA_TRY(sync_audit_file(*chain_.file()));
  audit::RecordBody body("resume");
  body.add("detail", failure_).add("lost", lost_records_);
  PUDICA_TRY(chain_.append({&body, 1}, audit::record_time_now()));
  if (std::exchange(lost_records_, 0) > 0) mark_for_history();
  failing_ = false;
  log_info("the audit log can be written again");
  return {};
}

void AuditWriter::tend() {
  sizes_ = AuditSizes(options_, measure_disk(options_.path));
  Result<> sound = repair_if_damaged();
  if (sound.ok()) sound = rotate_if_full();
  if (!failing()) {
    static_cast<void>(fail_on(sound));
  } else if (sound.ok()) {
    static_cast<void>(resume());
  }
}

bool AuditWriter::needs_no_history(uint64_t first, uint64_t last) const {
  const auto file = ordinary_files_.find(first);
  return file != ordinary_files_.end() && file->second == last;
}

void AuditWriter::forget_files_through(uint64_t sequence) {
  ordinary_files_.erase(ordinary_files_.begin(), ordinary_files_.upper_bound(sequence));
}

}  // namespace pudica::observe
