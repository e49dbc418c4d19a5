// The audit log: hash-chained JSON lines with signed checkpoints.
// docs/reference/audit.md has the format.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "observe/audit_options.h"
#include "observe/audit_report.h"
#include "observe/audit_signing.h"
#include "shared/audit/format.h"
#include "shared/base/result.h"

namespace pudica::observe {

// Safe to call from any thread. Its errors are UNAVAILABLE with the reason AUDIT_FAILED, and it
// recovers by itself once the disk takes writes again.
class AuditLog {
 public:
  // Takes the folder for this process alone and continues the chain that it holds, with
  // `start`.
  static Result<std::unique_ptr<AuditLog>> open(
      const AuditOptions& options, SignCheckpoint sign, AuditPublicKey public_key,
      audit::RecordBody start = audit::RecordBody("start"));
  // Ends the run with a checkpoint, so `sign` must still work.
  virtual ~AuditLog() = default;

  // Ask before a use, and refuse it on an error. It takes no lock.
  virtual Result<> writable() const = 0;

  // Ask before a caller's management action instead. While the history is full it also fails, as
  // AUDIT_HISTORY_FULL, for a caller that has had its ration. Actions that take power away (seal,
  // disable, delete) go ahead without asking: room on the disk is reserved for their records.
  virtual Result<> admit_management(std::string_view who) = 0;

  // Records one caller's uses of keys with one write. Withhold their results if it fails. It waits
  // for neither a sync nor the signer, so a signing worker may call it.
  virtual Result<> record_uses(std::span<const audit::Event> events) = 0;

  // Records an action that took effect, and waits until that is on disk. If it fails, the record
  // is kept and written once the log recovers.
  Result<> record_management(const audit::Event& event) {
    return record_lasting({audit::RecordBody("management", event)});
  }
  // Likewise for records with members of their own, with one sync for them all.
  virtual Result<> record_lasting(std::vector<audit::RecordBody> records) = 0;

  // Records any call or item that failed. Repeats are summed. A signing worker may call it.
  virtual void record_refusal(const audit::Event& event) = 0;

  // Signs and syncs all that has happened so far. Call it before sealing. It waits for the signer.
  virtual Result<> checkpoint() = 0;

  [[nodiscard]] virtual AuditReport report() const = 0;
};

}  // namespace pudica::observe
