#include "observe/audit_retention.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <ctime>

#include "shared/audit/format.h"

namespace pudica::observe {
namespace {

constexpr int64_t kSecondsPerDay = 86400;

int64_t last_written(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_mtime : std::time(nullptr);
}

}  // namespace

Result<ExpiredFiles> find_expired_files(const AuditOptions& options) {
  const std::vector<audit::File> files = PUDICA_TRY(audit::list_files(options.path));
  ExpiredFiles expired;
  for (size_t i = 0; i + 2 < files.size(); ++i) {
    const int64_t days = (std::time(nullptr) - last_written(files[i].path)) / kSecondsPerDay;
    const bool too_many = options.keep_files > 0 && files.size() - i > options.keep_files;
    const bool too_old = options.keep_days > 0 && days >= static_cast<int64_t>(options.keep_days);
    if (!too_many && !too_old) break;
    expired.paths.push_back(files[i].path);
    expired.last_sequence = files[i + 1].first_sequence - 1;
  }
  return expired;
}

void measure_folder(const std::string& folder, AuditReport& report) {
  if (struct statvfs space{}; statvfs(folder.c_str(), &space) == 0) {
    report.free_bytes = space.f_bavail * space.f_frsize;
    report.capacity_bytes = space.f_blocks * space.f_frsize;
  }
  if (const auto files = audit::list_files(folder); files.ok() && !files->empty()) {
    report.oldest_file_time = last_written(files->front().path);
  }
}

}  // namespace pudica::observe
