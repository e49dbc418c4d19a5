// Tells the audit log which config is in force, and which rules have come and gone.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "observe/audit_log.h"
#include "observe/config_facts.h"
#include "shared/audit/format.h"

namespace pudica::observe {

// Between runs the recorded rules lie in a file of their own. Nothing signs that file, so each
// record names the hash of the rules that it was compared with. Not thread-safe.
class ConfigRecords {
 public:
  // Make it before the log is opened: a new log must be told all of the rules.
  ConfigRecords(std::string path, const std::string& audit_folder);

  // `record` with the config's hashes.
  [[nodiscard]] audit::RecordBody describe(audit::RecordBody record,
                                           const ConfigFacts& config) const;

  // Writes `records`, and then a `rule` record for each rule that went and each that came.
  Result<> record(AuditLog& log, std::vector<audit::RecordBody> records, std::string_view who,
                  const RuleLines& rules);

 private:
  const std::string path_;
  RuleLines recorded_;
  bool saved_ = true;
};

}  // namespace pudica::observe
