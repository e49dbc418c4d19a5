// A backup as the commands that read one name it, and what they learn of it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shared/base/file.h"
#include "shared/base/progress.h"

namespace pudica::unseal {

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

}  // namespace pudica::unseal
