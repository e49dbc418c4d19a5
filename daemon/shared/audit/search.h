// Finds records in a log and its history, and verifies both in the same reading.
#pragma once

#include <functional>
#include <string_view>

#include "shared/audit/verify.h"

namespace pudica::audit {

struct Found {
  std::string_view line;
  Series series = Series::kLog;
  Cover cover;  // by a checkpoint of that series
};

struct Search {
  VerifyOptions options;
  std::function<bool(const RecordView&)> wants;
  // In the order of the log, and once for a record that both series have.
  std::function<Result<>(const Found&)> take;
};

// The problems in the verdict have not stopped it. Its memory does not grow with the records.
Result<Verdict> search_log(const Search& search);

}  // namespace pudica::audit
