// Audit records as `pudica audit show` prints them.
#pragma once

#include <string>
#include <vector>

#include "cli/core/json.h"
#include "shared/audit/search.h"

namespace pudica::cli {

// Prints a table or a JSON array page by page. It needs to know no event and no member by name.
class AuditRows {
 public:
  // `fingerprints` are those of the audit keys, and empty if no signature is being checked.
  AuditRows(bool json, std::vector<std::string> fingerprints);

  Result<> add(const audit::Found& found);
  Result<> finish();

  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] uint64_t covered() const { return covered_; }

 private:
  [[nodiscard]] bool is_covered(const audit::Found& found) const;
  [[nodiscard]] std::string json_row(Json record, const audit::Found& found) const;
  [[nodiscard]] std::vector<std::string> table_row(Json record, const audit::Found& found) const;
  Result<> print_page();

  const bool json_;
  const std::vector<std::string> fingerprints_;
  uint64_t count_ = 0;
  uint64_t covered_ = 0;
  std::string text_;
  Table table_;
};

}  // namespace pudica::cli
