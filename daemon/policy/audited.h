// Puts changes to keys and certificates in the audit log.
#pragma once

#include <string_view>

#include "policy/call_recorder.h"

namespace pudica::policy {

// The commit can have landed although its anchor, or a shared store's answer, did not.
bool may_have_taken_effect(const Error& error);

// The change has been made, so nothing fails here. The log keeps the record until it recovers.
void record_change(observe::AuditLog& audit, const audit::Event& event);

// Records a call's change unless it surely failed.
template <typename T>
void record_change(observe::AuditLog& audit, const Attempt& attempt, const Result<T>& changed,
                   std::string_view detail) {
  if (!changed.ok() && !may_have_taken_effect(changed.error())) return;
  audit::Event event = CallRecorder::event_of(attempt);
  event.detail = detail;
  if (!changed.ok()) event.outcome = changed.error().reason;
  record_change(audit, event);
}

}  // namespace pudica::policy
