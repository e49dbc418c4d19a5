// Which records `pudica audit show` prints.
#pragma once

#include <string>
#include <vector>

#include "cli/core/command.h"
#include "shared/audit/format.h"

namespace pudica::cli {

// What is empty leaves nothing out.
struct AuditQuery {
  void add_options(Command& command);
  // Checks the options, and puts them in the log's own form. Call it before wants().
  Result<> prepare();

  [[nodiscard]] bool wants(const audit::RecordView& record) const;

  std::string key_id;
  std::string key_uid;  // or its beginning
  std::string who;
  std::string since;
  std::string until;
  std::vector<std::string> events;  // each an event or an action

 private:
  [[nodiscard]] bool concerns_key(const audit::RecordView& record) const;
  [[nodiscard]] bool is_in_time(const audit::RecordView& record) const;

  std::string who_member_;
};

}  // namespace pudica::cli
