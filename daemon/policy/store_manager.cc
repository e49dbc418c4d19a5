#include "policy/store_manager.h"

#include "shared/base/text.h"
#include "signer/errors.h"
#include "store/backup/backup.h"

namespace pudica::policy {

Result<> StoreManager::check_open() const {
  if (catalog_.sealed()) return sealed_error();
  return store_.check_liveness();
}

Result<store::Findings> StoreManager::verify(Attempt& attempt, const Progress& progress) {
  PUDICA_TRY(attempt.caller->require_over_all_keys(kAdmin));
  PUDICA_TRY(quotas_.charge_change(attempt));
  PUDICA_TRY(audit_.admit_management(attempt.caller->name()));
  return audited(attempt, PUDICA_TRY(store_.verify(progress)));
}

Result<store::Findings> StoreManager::back_up(Attempt& attempt, const Sink& sink,
                                              const Progress& progress) {
  PUDICA_TRY(attempt.caller->require_over_all_keys(kAdmin));
  PUDICA_TRY(quotas_.charge_change(attempt));
  PUDICA_TRY(audit_.admit_management(attempt.caller->name()));
  return audited(attempt, PUDICA_TRY(store::write_backup(store_, sink, progress)));
}

Result<store::Findings> StoreManager::audited(const Attempt& attempt, Findings findings) {
  const std::string detail =
      cat(findings.good_rows, " good records, ", findings.bad_rows, " damaged");
  audit::Event event = CallRecorder::event_of(attempt);
  event.detail = detail;
  PUDICA_TRY(audit_.record_management(event));
  return findings;
}

}  // namespace pudica::policy
