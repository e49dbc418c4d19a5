// How much of its disk the audit log takes, and which of its files go.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "observe/audit_options.h"
#include "observe/audit_report.h"
#include "shared/audit/format.h"
#include "shared/base/deadline.h"

namespace pudica::observe {

struct AuditDisk {
  uint64_t free = 0;
  uint64_t capacity = 0;  // 0 if the file system does not say
};

AuditDisk measure_disk(const std::string& folder);

// The options in bytes, scaled down where the disk is small.
struct AuditSizes {
  AuditSizes(const AuditOptions& options, const AuditDisk& disk);

  uint64_t file;
  uint64_t history;
  uint64_t warn_below;  // of free space, as are the next two
  uint64_t prune_below;
  uint64_t stop_below;  // so that the history and the store can still be written
  uint64_t reserve;     // allocated ahead, for records that must not be refused
};

// The time by which files age: the wall clock, less any jump ahead since `started`. There is none
// in a run's first hours, so that a clock that was wrong at the start can be put right.
std::optional<int64_t> time_for_ageing(int64_t started, Clock::duration running, int64_t now);

// How many of `files`, from the oldest on, the options no longer keep. The newest always stays, and
// so does the one before it unless the disk is short of space.
size_t count_expired_files(const AuditOptions& options, const std::vector<audit::File>& files,
                           std::optional<int64_t> now);

uint64_t history_bytes(const std::string& folder);

// Fills in what the report says of the disk and of the files, where that can be read.
void measure_folder(const AuditOptions& options, AuditReport& report);

}  // namespace pudica::observe
