// Which of the audit log's files are kept.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "observe/audit_options.h"
#include "observe/audit_report.h"
#include "shared/base/result.h"

namespace pudica::observe {

struct ExpiredFiles {
  std::vector<std::string> paths;  // oldest first
  uint64_t last_sequence = 0;      // that they hold
};

// The files that the options no longer keep. The newest two always stay.
Result<ExpiredFiles> find_expired_files(const AuditOptions& options);

// Fills in the report's free space and the time of its oldest file, where they can be read.
void measure_folder(const std::string& folder, AuditReport& report);

}  // namespace pudica::observe
