// Takes one key out of a backup, and puts it in an envelope. Only in between is it in the clear.
#pragma once

#include <string>

#include "shared/envelope/terms.h"
#include "unseal/backup_report.h"
#include "unseal/slot_secret.h"

namespace pudica::unseal {

struct WantedKey {
  std::string id;  // in the backup
  std::string new_id;
  std::string import_public_key;  // of the store that is to have it
  std::string backup_path;        // for that store's audit log
};

struct RecoveredKey {
  std::string envelope;
  Terms terms;
  BackupReport::Key key;
  std::string public_key;  // SubjectPublicKeyInfo
  BackupReport backup;
};

// It reads the whole backup, since only its end shows that it is authentic.
Result<RecoveredKey> recover_key(BackupFile file, const WantedKey& wanted, const AskSecret& ask);

}  // namespace pudica::unseal
