#pragma once

#include <cstdint>
#include <string>

namespace pudica::observe {

// The config's [audit] table has the same keys.
struct AuditOptions {
  std::string path;                 // the log's folder; made if missing
  uint64_t file_kib = 65536;        // a file this large is closed and the next begun
  uint64_t keep_files = 64;         // older files are pruned; 0 keeps any number
  uint64_t keep_days = 0;           // a file last written longer ago is pruned; 0 keeps any age
  uint64_t checkpoint_seconds = 5;  // the longest that a record waits for a checkpoint
};

}  // namespace pudica::observe
