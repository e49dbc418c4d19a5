#include "observe/audit_retention.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>

namespace pudica::observe {
namespace {

constexpr int64_t kSecondsPerDay = 86400;
constexpr std::chrono::hours kTimeToMendClock{6};
constexpr uint64_t kMib = 1 << 20;

// All zeros if the file cannot be examined.
struct stat status_of(const audit::File& file) {
  struct stat status {};
  stat(file.path.c_str(), &status);
  return status;
}

}  // namespace

AuditDisk measure_disk(const std::string& folder) {
  struct statvfs space {};
  if (statvfs(folder.c_str(), &space) != 0) return {};
  return {space.f_bavail * space.f_frsize, space.f_blocks * space.f_frsize};
}

AuditSizes::AuditSizes(const AuditOptions& options, const AuditDisk& disk) {
  const uint64_t capacity = disk.capacity > 0 ? disk.capacity : UINT64_MAX;
  // Whoever keeps any number of files has not asked for any to go.
  const uint64_t keep_free = options.keep_free_mib.value_or(options.keep_files > 0 ? 512 : 0);
  file = std::min(options.file_kib * 1024, capacity / 16);
  history =
      options.history_mib > 0 ? std::min(options.history_mib * kMib, capacity / 4) : UINT64_MAX;
  warn_below = std::min(1024 * kMib, disk.capacity / 8);
  prune_below = std::min(keep_free * kMib, disk.capacity / 3);
  stop_below = std::min({file, 64 * kMib, disk.capacity / 16});
  reserve = std::clamp(capacity / 64, kMib / 16, kMib);
  // Pruning must begin before writing stops.
  if (prune_below > 0) prune_below = std::max(prune_below, 2 * (stop_below + reserve));
}

std::optional<int64_t> time_for_ageing(int64_t started, Clock::duration running, int64_t now) {
  if (running < kTimeToMendClock) return std::nullopt;
  return std::min(now, started + std::chrono::duration_cast<std::chrono::seconds>(running).count());
}

size_t count_expired_files(const AuditOptions& options, const std::vector<audit::File>& files,
                           std::optional<int64_t> now) {
  AuditDisk disk = measure_disk(options.path);
  const AuditSizes sizes(options, disk);
  size_t count = 0;
  for (; count + 1 < files.size(); ++count) {
    const size_t left = files.size() - count;
    const struct stat status = status_of(files[count]);
    const bool too_many = options.keep_files > 0 && left > options.keep_files;
    const bool too_old =
        options.keep_days > 0 && now && status.st_nlink > 0 &&
        (*now - status.st_mtime) / kSecondsPerDay >= static_cast<int64_t>(options.keep_days);
    if (disk.free >= sizes.prune_below && (left == 2 || (!too_many && !too_old))) break;
    disk.free += status.st_size;
  }
  return count;
}

uint64_t history_bytes(const std::string& folder) {
  uint64_t bytes = 0;
  if (const auto files = audit::list_files(folder, audit::Series::kHistory); files.ok()) {
    for (const audit::File& file : *files) bytes += status_of(file).st_size;
  }
  return bytes;
}

void measure_folder(const AuditOptions& options, AuditReport& report) {
  const AuditDisk disk = measure_disk(options.path);
  const AuditSizes sizes(options, disk);
  report.free_bytes = disk.free;
  report.capacity_bytes = disk.capacity;
  report.space_low = disk.free < sizes.warn_below;
  report.history_bytes = history_bytes(options.path);
  report.history_limit_bytes = sizes.history;
  if (const auto files = audit::list_files(options.path); files.ok() && !files->empty()) {
    report.oldest_file_time = status_of(files->front()).st_mtime;
  }
}

}  // namespace pudica::observe
