// Restoring and re-anchoring a store. They work on the store itself, while no daemon does.
#pragma once

#include <string>

#include "unseal/backup_report.h"
#include "unseal/slot_secret.h"

namespace pudica::unseal {

// Where the store is, in the words of pudicad's flags.
struct StorePlace {
  std::string config_file;
  std::string dev_folder;
  std::string store;
};

Result<BackupReport> check_backup(BackupFile file, const AskSecret& ask);

// Without `overwrite`, a backup goes only where there is no trace of a store.
Result<BackupReport> restore_backup(BackupFile file, const StorePlace& place, bool overwrite,
                                    const AskSecret& ask);

// Returns the store's ID.
Result<std::string> reanchor(const StorePlace& place, const AskSecret& ask);

}  // namespace pudica::unseal
