// The state of the audit log, for status and metrics.
#pragma once

#include <cstdint>

namespace pudica::observe {

struct AuditReport {
  bool writable = true;
  uint64_t last_sequence = 0;
  uint64_t checkpoint_sequence = 0;  // the last record that a synced checkpoint covers
  double uncovered_seconds = 0;      // how long the oldest record after that has waited
  uint64_t written_bytes = 0;
  uint64_t write_failures = 0;
  uint64_t pruned_files = 0;
  int64_t oldest_file_time = 0;  // when the oldest file was last written
  uint64_t free_bytes = 0;       // of the folder's file system
  uint64_t capacity_bytes = 0;
  bool space_low = false;
  uint64_t history_bytes = 0;
  uint64_t history_limit_bytes = 0;
  uint64_t damages = 0;  // times in this run that someone else's work on the files was noticed
};

}  // namespace pudica::observe
