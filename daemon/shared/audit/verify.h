// Checks an audit log with nothing but the audit key's public half.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shared/base/result.h"

namespace pudica::audit {

struct VerifyOptions {
  std::vector<std::string> paths;        // folders, or files in any order
  std::vector<std::string> public_keys;  // SubjectPublicKeyInfo in DER; any of them may sign
  uint64_t from = 1;                     // records before this one need not be there
  uint64_t through = 0;                  // a checkpoint must cover this record,
  std::string through_hash;              // whose line must have this hash, in hex
};

struct RecordRange {
  uint64_t first = 0;
  uint64_t last = 0;

  bool operator==(const RecordRange&) const = default;
};

struct Verdict {
  std::vector<std::string> problems;  // one line each; the log is sound if there are none
  RecordRange records;
  uint64_t files = 0;
  uint64_t checkpoints = 0;
  uint64_t signed_through = 0;
  std::string signed_hash;
  std::string signed_time;  // of the last checkpoint
  // Records that no checkpoint of the run that wrote them covers. Whoever could write the files may
  // have changed them: the last ones at any time, the others until the next run began.
  std::vector<RecordRange> uncovered;
  bool torn_end = false;  // the last line is unfinished, and was left out
};

// "record 5" or "records 5 to 9".
std::string describe(const RecordRange& range);

// An Error means that the log could not be read, not that it is unsound.
Result<Verdict> verify_log(const VerifyOptions& options);

}  // namespace pudica::audit
