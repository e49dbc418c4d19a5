// The backup that a command reads.
#pragma once

#include <string>

#include "cli/core/output.h"
#include "cli/store/secret_source.h"
#include "unseal/recovery.h"

namespace pudica::cli {

// `path` may be "-". The meter must outlast the result.
Result<unseal::BackupFile> open_backup_file(const std::string& path, const SecretSource& secret,
                                            ProgressMeter& meter);

}  // namespace pudica::cli
