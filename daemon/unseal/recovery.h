// Restoring and re-anchoring a store. They work on the store itself, while no daemon does.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shared/base/file.h"
#include "shared/base/progress.h"
#include "unseal/slot_secret.h"

namespace pudica::unseal {

// Where the store is, in the words of pudicad's flags.
struct StorePlace {
  std::string config_file;
  std::string dev_folder;
  std::string store;
};

struct BackupFile {
  Fd descriptor;
  std::string name;  // for messages
  Progress progress;
};

struct BackupReport {
  struct Key {
    std::string id;
    std::string type;
    std::string state;
    std::string label;
  };

  std::string store_id;
  int64_t create_time = 0;
  uint64_t generation = 0;
  uint32_t epoch = 0;
  std::vector<std::string> slots;
  uint64_t key_count = 0;
  uint64_t missing_records = 0;  // They were damaged when the backup was made.
  std::vector<Key> keys;         // from check_backup only
  std::string root;              // of a shared store, from restore_backup only
};

Result<BackupReport> check_backup(BackupFile file, const AskSecret& ask);

// Without `overwrite`, a backup goes only where there is no trace of a store.
Result<BackupReport> restore_backup(BackupFile file, const StorePlace& place, bool overwrite,
                                    const AskSecret& ask);

// Returns the store's ID.
Result<std::string> reanchor(const StorePlace& place, const AskSecret& ask);

}  // namespace pudica::unseal
