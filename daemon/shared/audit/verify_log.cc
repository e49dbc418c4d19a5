// Finds the files of a log and of its history, and holds each chain against the other.
#include <algorithm>
#include <filesystem>
#include <map>

#include "shared/audit/decompressor.h"
#include "shared/audit/line_reader.h"
#include "shared/audit/verify.h"
#include "shared/base/text.h"

namespace pudica::audit {
namespace {

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

// An archive's copy may have been taken while the file still grew. The daemon compresses none.
std::pair<bool, uintmax_t> fullness(const std::string& path) {
  std::error_code ignored;
  return {uncompressed_name(path) == path, std::filesystem::file_size(path, ignored)};
}

Result<ChainVerdict> verify_history(const VerifyOptions& options, const ChainVerdict& log) {
  VerifyOptions wanted{.paths = PUDICA_TRY(files_in_order(options.paths, Series::kHistory)),
                       .public_keys = options.public_keys,
                       .from = options.history_from,
                       .checks_signatures = options.checks_signatures};
  // Whoever names the log's files one by one, or has all that it asks for, can do without it.
  const bool needed =
      options.from < log.records.first && std::ranges::any_of(options.paths, is_folder);
  if (wanted.paths.empty() && !needed) return ChainVerdict();
  if (log.pruned.history.sequence >= options.history_from) {
    wanted.through = log.pruned.history.sequence;
    wanted.through_hash = log.pruned.history.hash;
  }
  return verify_chain(Series::kHistory, wanted);
}

}  // namespace

// By what they begin with, so that renamed copies are put in order too.
Result<std::vector<std::string>> files_in_order(const std::vector<std::string>& paths,
                                                Series series) {
  std::multimap<uint64_t, std::string> ordered;
  std::map<uint64_t, std::string> in_folders;
  for (const std::string& path : paths) {
    if (is_folder(path)) {
      for (const File& file : PUDICA_TRY(list_files(path, series, true))) {
        std::string& best = in_folders.emplace(file.first_sequence, file.path).first->second;
        if (fullness(file.path) > fullness(best)) best = file.path;
      }
      continue;
    }
    LineReader reader = PUDICA_TRY(LineReader::open(path));
    PUDICA_TRY(reader.next());
    const RecordView first(reader.line());
    if ((first.text("event") == "batch") == (series == Series::kHistory)) {
      ordered.emplace(first.number("seq").value_or(UINT64_MAX), path);
    }
  }
  ordered.merge(in_folders);
  std::vector<std::string> files;
  for (const auto& [first, path] : ordered) files.push_back(path);
  return files;
}

void add_recorded_damage(Verdict& verdict, uint64_t from) {
  const ChainVerdict& damaged =
      verdict.history.damaged_at > verdict.damaged_at ? verdict.history : verdict;
  if (damaged.damaged_at < from) return;
  verdict.problems.push_back(cat("the daemon found damage at record ", damaged.damaged_at, ": ",
                                 damaged.damage, "; --from ", damaged.damaged_at + 1,
                                 " accepts that"));
}

Result<Verdict> verify_log(const VerifyOptions& options) {
  return verify_log(options, PUDICA_TRY(files_in_order(options.paths, Series::kLog)));
}

Result<Verdict> verify_log(const VerifyOptions& options, std::vector<std::string> log_files) {
  VerifyOptions of_log = options;
  of_log.paths = std::move(log_files);
  Verdict verdict{PUDICA_TRY(verify_chain(Series::kLog, of_log))};
  // Listed only now, so that a running daemon's history is no older than its log.
  verdict.history = PUDICA_TRY(verify_history(options, verdict));
  for (const std::string& problem : verdict.history.problems) {
    verdict.problems.push_back(cat("history: ", problem));
  }

  add_recorded_damage(verdict, options.from);
  if (verdict.records.first == 0 && verdict.problems.empty()) {
    return Error{Category::kNotFound, "NOT_FOUND",
                 cat("no audit records in ", quote(join(options.paths, ", ")),
                     "; name the folder that holds the audit-*.jsonl files")};
  }
  return verdict;
}

}  // namespace pudica::audit
