#include "policy/audited.h"

#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica::policy {

bool may_have_taken_effect(const Error& error) {
  // The store begins so if it could not void a commit, whatever made that fail.
  if (error.message.starts_with("the change may or may not hold")) return true;
  return error.category == Category::kUnavailable &&
         (error.reason == "ANCHOR_FAILED" || error.reason.starts_with("STORE_"));
}

void record_change(observe::AuditLog& audit, const audit::Event& event) {
  if (const Result<> logged = audit.record_management(event); !logged.ok()) {
    log_warning(cat(event.action, " of ", quote(event.key),
                    " is not in the audit log yet: ", logged.error().message));
  }
}

}  // namespace pudica::policy
