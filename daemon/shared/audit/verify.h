// Checks an audit log with nothing but the audit key's public half.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "shared/audit/format.h"
#include "shared/base/result.h"

namespace pudica::audit {

// What vouches for some records.
struct Cover {
  uint64_t checkpoint = 0;  // its number, or 0 for none
  size_t key = 0;           // which of the public keys signed it
  uint64_t visited = 0;     // They end with the last of this many that were visited.
};

struct VerifyOptions {
  std::vector<std::string> paths;        // folders, or files in any order
  std::vector<std::string> public_keys;  // SubjectPublicKeyInfo in DER; any of them may sign
  uint64_t from = 1;                     // records before this one need not be there
  uint64_t through = 0;                  // a checkpoint must cover this record,
  std::string through_hash;              // whose line must have this hash, in hex
  uint64_t history_from = 1;             // the history's records before this one are not read
  uint64_t stop_after = UINT64_MAX;      // reading ends once a checkpoint covers this record
  std::function<void(const RecordView&)> visit;  // sees each record of the log, sound or not
  // Told of the visited records in turn, some at a time. An error ends the reading.
  std::function<Result<>(const Cover&)> settle;
  bool checks_signatures = true;     // If not, any checkpoint is taken at its word.
  bool reads_past_problems = false;  // however many a file has
};

struct RecordRange {
  uint64_t first = 0;
  uint64_t last = 0;

  bool operator==(const RecordRange&) const = default;
};

// What a `prune` record says.
struct Pruning {
  uint64_t through = 0;
  ChainHead history;  // the history's last signed record at that time
};

struct ChainVerdict {
  std::vector<std::string> problems;  // one line each; the chain is sound if there are none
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

  Pruning pruned;                            // the last that is signed
  uint64_t damaged_at = 0;                   // the number in the log of the last `damage` record,
  std::string damage;                        // and what it says
  std::vector<RecordRange> copied_unsigned;  // of a history: what was uncovered in the log
};

// The history's problems are among the log's.
struct Verdict : ChainVerdict {
  ChainVerdict history;
};

// "record 5" or "records 5 to 9".
std::string describe(const RecordRange& range);

// The files of one chain among `paths`, which are folders or files, oldest first.
Result<std::vector<std::string>> files_in_order(const std::vector<std::string>& paths,
                                                Series series);

// Checks one chain, whose files are `options.paths` in that order.
Result<ChainVerdict> verify_chain(Series series, const VerifyOptions& options);

// Makes a problem of the last `damage` record in either chain, unless it is before record `from`.
void add_recorded_damage(Verdict& verdict, uint64_t from);

// Checks a log and its history. An Error means that they could not be read, not that they are
// unsound.
Result<Verdict> verify_log(const VerifyOptions& options);
// For a caller that has listed the log's files already.
Result<Verdict> verify_log(const VerifyOptions& options, std::vector<std::string> log_files);

}  // namespace pudica::audit
