#include "observe/audit_history.h"

#include <algorithm>

#include "observe/audit_retention.h"
#include "shared/base/text.h"

namespace pudica::observe {
namespace {

using audit::Series;

bool belongs_in_history(const audit::RecordView& record, const AuditOptions& options) {
  const std::string_view event = record.text("event");
  if (event == "use" || event == "summary") {
    return names_key(options.keep_uses, record.text("key")) || !record.text("approval").empty();
  }
  if (event == "resume") return record.number("lost").value_or(0) > 0;
  return event == "management" || event == "rule" || event == "start" || event == "stop" ||
         event == "damage";
}

std::vector<std::string> paths_of(std::span<const audit::File> files) {
  std::vector<std::string> paths;
  for (const audit::File& file : files) paths.push_back(file.path);
  return paths;
}

// A file that is no log at all is damage. Any other error may pass, and stops the pruning till
// then.
Result<audit::ChainVerdict> examine(Series series, const audit::VerifyOptions& options) {
  Result<audit::ChainVerdict> verdict = audit::verify_chain(series, options);
  if (verdict.ok() || verdict.error().category != Category::kInvalidArgument) return verdict;
  return audit::ChainVerdict{.problems = {verdict.error().message}};
}

Result<> add_record(AuditChain& chain, const audit::RecordBody& body) {
  return chain.append({&body, 1}, audit::record_time_now());
}

}  // namespace

Result<audit::Pruning> AuditHistory::progress(std::span<const audit::File> log,
                                              const std::atomic<bool>& stopping) {
  if (progress_) return *progress_;
  audit::VerifyOptions options{.public_keys = {PUDICA_TRY(public_key_())}};
  audit::Pruning found;
  for (size_t i = log.size(); i-- > 0 && found.through == 0 && log[0].first_sequence > 1;) {
    if (stopping) return Error{Category::kCancelled, "CANCELLED", "the daemon is stopping"};
    options.paths = paths_of(log.subspan(i));
    if (i + 1 < log.size()) options.stop_after = log[i + 1].first_sequence - 1;
    found = PUDICA_TRY(examine(Series::kLog, options)).pruned;
  }
  return progress_.emplace(found);
}

Result<AuditHistory::End> AuditHistory::open_end(const std::string& public_key) const {
  const std::string& folder = options_.path;
  const audit::ChainHead& known = progress_->history;
  std::vector<audit::File> files = PUDICA_TRY(audit::list_files(folder, Series::kHistory));
  if (last_written_ && !files.empty()) {
    Result<AuditChain> chain = AuditChain::open(folder, Series::kHistory);
    if (chain.ok() && chain->head() == *last_written_) return End{*std::move(chain)};
  }

  // Damage to earlier files stays plain to see, and they may have been archived.
  while (files.size() > 1 && files[1].first_sequence <= known.sequence) files.erase(files.begin());
  const audit::ChainVerdict verdict =
      PUDICA_TRY(examine(Series::kHistory, {.paths = paths_of(files),
                                            .public_keys = {public_key},
                                            .from = files.empty() ? 1 : files[0].first_sequence,
                                            .through = known.sequence,
                                            .through_hash = known.hash}));
  if (verdict.problems.empty()) return End{PUDICA_TRY(AuditChain::open(folder, Series::kHistory))};

  // No number is used twice, and the break stays in the chain.
  const uint64_t last = std::max(
      {known.sequence + 1, verdict.records.last, files.empty() ? 0 : files.back().first_sequence});
  return End{PUDICA_TRY(AuditChain::begin_after(folder, Series::kHistory, {last})),
             cat("history: ", verdict.problems.front())};
}

// In one pass with the check, so that what is copied is what was checked.
Result<> AuditHistory::copy(std::span<const audit::File> log, const std::string& public_key,
                            End& end) const {
  const audit::RecordRange batch{progress_->through + 1, log[1].first_sequence - 1};
  const auto add_range = [&](std::string_view event, const audit::RecordRange& range) {
    return add_record(end.chain,
                      audit::RecordBody(event).add("first", range.first).add("last", range.last));
  };
  Result<> copied = add_range("batch", batch);
  const auto visit = [&](const audit::RecordView& record) {
    if (!copied.ok() || !belongs_in_history(record, options_)) return;
    const uint64_t sequence = record.number("seq").value_or(0);
    if (sequence > batch.last) return;
    audit::RecordBody body(record);
    copied = end.chain.append({&body.add("log_seq", sequence), 1}, record.text("time"));
  };
  const audit::ChainVerdict verdict = PUDICA_TRY(examine(Series::kLog, {.paths = paths_of(log),
                                                                        .public_keys = {public_key},
                                                                        .from = batch.first,
                                                                        .stop_after = batch.last,
                                                                        .visit = visit}));
  PUDICA_TRY(copied);

  for (const auto& [first, last] : verdict.uncovered) {
    if (first <= batch.last) PUDICA_TRY(add_range("unsigned", {first, std::min(last, batch.last)}));
  }
  if (!verdict.problems.empty()) {
    end.damage = cat(verdict.problems.front(), end.damage.empty() ? "" : "; ", end.damage);
  }
  if (end.damage.empty()) return {};
  return add_record(
      end.chain, audit::RecordBody("damage").add("detail", end.damage).add("log_seq", batch.last));
}

Result<audit::ChainHead> AuditHistory::sign_end(AuditChain& chain) const {
  audit::ChainHead covered = chain.head();
  const std::string time = audit::record_time_now();
  const audit::RecordBody checkpoint = audit::checkpoint_body(
      covered,
      PUDICA_TRY(sign_(sha256(audit::checkpoint_statement(covered, time, Series::kHistory)))));
  PUDICA_TRY(chain.append({&checkpoint, 1}, time));
  PUDICA_TRY(sync_audit_file(*chain.file()));
  return covered;
}

Result<std::string> AuditHistory::save(std::span<const audit::File> log) {
  const std::string public_key = PUDICA_TRY(public_key_());
  End end = PUDICA_TRY(open_end(public_key));
  if (end.chain.file_size() >= AuditSizes(options_, measure_disk(options_.path)).file) {
    PUDICA_TRY(end.chain.rotate(0));
  }
  const uint64_t size_before = end.chain.file_size();
  const Result<> copied = copy(log, public_key, end);
  const Result<audit::ChainHead> covered = copied.ok() ? sign_end(end.chain) : copied.error();
  if (!covered.ok()) {
    end.chain.abandon_from(size_before);
    return covered.error();
  }
  progress_ = {log[1].first_sequence - 1, *covered};
  last_written_ = end.chain.head();
  return end.damage;
}

}  // namespace pudica::observe
