// Tells the audit log and the metrics what callers have done.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "observe/audit_log.h"
#include "observe/metrics.h"
#include "policy/caller.h"
#include "shared/base/deadline.h"

namespace pudica::policy {

// One call, or one item of a batch. It gains detail as it passes each check.
struct Attempt {
  void concerns(const keys::Key& found) {
    key = found.id;
    key_uid = found.uid;
  }

  std::string_view method;
  CallerPointer caller;
  std::string key;  // the ID, or the caller's own text while there is no key_uid
  std::string key_uid;
  std::string_view quota;  // the kind of quota that refused it
  Clock::duration busy{0};
  keys::HangUp connection;
  std::string approval;  // the ID of the one that it spent, or is about
};

// Safe to call from any thread.
class CallRecorder {
 public:
  CallRecorder(observe::AuditLog& audit, observe::Metrics& metrics)
      : audit_(audit), metrics_(metrics) {}

  static audit::Event event_of(const Attempt& attempt);

  // Counts an attempt that has ended; `error` is null if it succeeded. Several `successes` share
  // it.
  void count(const Attempt& attempt, const Error* error, size_t successes = 1);

  // Counts a failure, and logs it as a refusal.
  void refuse(const Attempt& attempt, const Error& error);

  observe::AuditLog& audit() { return audit_; }
  observe::Metrics& metrics() { return metrics_; }

 private:
  observe::AuditLog& audit_;
  observe::Metrics& metrics_;
};

}  // namespace pudica::policy
