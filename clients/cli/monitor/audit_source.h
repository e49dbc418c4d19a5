// Where the audit commands get a log, and the key that signs it.
#pragma once

#include <string>
#include <vector>

#include "cli/core/command.h"
#include "shared/audit/verify.h"

namespace pudica::cli {

void add_audit_source_options(Command& command, audit::VerifyOptions& options,
                              std::vector<std::string>& key_files);

// Each key is a SubjectPublicKeyInfo in DER.
Result<std::string> audit_key_of_daemon(const Globals& globals);
Result<std::vector<std::string>> read_audit_keys(const std::vector<std::string>& files);

}  // namespace pudica::cli
