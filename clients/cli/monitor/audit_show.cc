// pudica audit show
#include "cli/monitor/audit_query.h"
#include "cli/monitor/audit_rows.h"
#include "cli/monitor/audit_source.h"
#include "cli/monitor/commands.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

constexpr size_t kMostRemarks = 20;  // of one kind

struct ShowArguments {
  audit::VerifyOptions options;
  std::vector<std::string> key_files;
  AuditQuery query;
};

// The keys that checkpoints are verified with.
struct AuditTrust {
  std::vector<std::string> keys;
  std::string source;  // Where they are from; or why there are none.
};

Result<AuditTrust> choose_trust(const Globals& globals, const ShowArguments& arguments) {
  if (!arguments.key_files.empty()) {
    return AuditTrust{PUDICA_TRY(read_audit_keys(arguments.key_files)), "from --key"};
  }
  const Result<std::string> key = audit_key_of_daemon(globals);
  if (!key.ok()) return AuditTrust{{}, "no unsealed daemon gave its audit key"};

  // The daemon at hand may serve another store. Then its key says nothing about this log.
  audit::VerifyOptions trial{.public_keys = {*key}, .stop_after = 1};
  trial.paths = PUDICA_TRY(audit::files_in_order(arguments.options.paths, audit::Series::kLog));
  bool has_checkpoint = false;
  trial.visit = [&](const audit::RecordView& record) {
    has_checkpoint |= record.text("event") == "checkpoint";
  };
  if (PUDICA_TRY(audit::verify_chain(audit::Series::kLog, trial)).checkpoints == 0 &&
      has_checkpoint) {
    return AuditTrust{
        {}, "the daemon's key signed none of them: the log is another store's, or forged"};
  }
  return AuditTrust{{*key}, "which the daemon gave"};
}

// What a reader of the chosen rows alone would miss.
class AuditRemarks {
 public:
  explicit AuditRemarks(std::string key_id) : key_id_(std::move(key_id)) {}

  // Sees every record of the log, and before those every copy in the history.
  void note_rules(const audit::RecordView& record) {
    const std::string_view rules = record.text("rules_sha256");
    if (rules.empty()) return;
    const uint64_t sequence = record.number("log_seq").value_or(record.number("seq").value_or(0));
    if (sequence <= rules_sequence_) return;
    if (record.text("rules_before") != rules_ && gaps_.size() < kMostRemarks) {
      gaps_.push_back(cat("Record ", sequence, " compares its rules with some that no earlier ",
                          "record has, so a change may be missing or repeated."));
    }
    if (rules != rules_) changes_.push_back(sequence);
    rules_ = rules;
    rules_sequence_ = sequence;
  }

  void note_shown(const audit::RecordView& record) {
    const std::string uid(record.text("key_uid"));
    if (key_id_.empty() || uid.empty() || record.text("key") != key_id_) return;
    if (uids_.size() < kMostRemarks && std::ranges::count(uids_, uid) == 0) uids_.push_back(uid);
  }

  void add_to(std::vector<std::string>& lines, const audit::Verdict& verdict) const {
    if (uids_.size() > 1) {
      lines.push_back(cat("The ID has named more than one key. --uid chooses among ",
                          join(uids_, ", "),
                          uids_.size() == kMostRemarks ? " and any later." : "."));
    }
    lines.insert(lines.end(), gaps_.begin(), gaps_.end());
    for (const auto* ranges : {&verdict.history.copied_unsigned, &verdict.uncovered}) {
      for (const audit::RecordRange& range : *ranges) {
        const auto change = std::ranges::lower_bound(changes_, range.first);
        if (change == changes_.end() || *change > range.last) continue;
        lines.push_back(cat("Record ", *change, " has new rules, and no checkpoint covers it, so ",
                            "a change may be missing."));
      }
    }
  }

 private:
  const std::string key_id_;
  std::vector<std::string> uids_;
  std::string rules_ = to_hex(sha256(""));  // A log begins with none.
  uint64_t rules_sequence_ = 0;
  std::vector<uint64_t> changes_;
  std::vector<std::string> gaps_;
};

std::vector<std::string> describe_showing(const AuditRows& rows, const audit::Verdict& verdict,
                                          const AuditTrust& trust,
                                          const std::vector<std::string>& fingerprints) {
  std::vector<std::string> lines{
      rows.count() == 0 ? "No record matches."
                        : cat(rows.count(), rows.count() == 1 ? " record" : " records",
                              ", of which a verified checkpoint covers ", rows.covered(), ".")};
  lines.push_back(trust.keys.empty() ? cat("The checkpoints were NOT verified, because ",
                                           trust.source, ". Give the audit key with --key.")
                                     : cat("Checkpoints were verified with the key ",
                                           alternatives(fingerprints), ", ", trust.source, "."));
  if (verdict.records.first > 1) {
    lines.push_back(cat("The log begins at record ", verdict.records.first,
                        verdict.history.records.first == 0
                            ? ", and no history of the earlier ones was read."
                            : ". The history has earlier changes, and uses only under keep_uses."));
  }
  if (verdict.records.first == 0 && verdict.history.records.first != 0) {
    lines.emplace_back("This is only a history. It has changes, and uses only under keep_uses.");
  }
  if (verdict.torn_end) lines.emplace_back("The last line is unfinished, and was left out.");
  return lines;
}

Result<> show_audit(const Globals& globals, ShowArguments arguments) {
  AuditQuery& query = arguments.query;
  PUDICA_TRY(query.prepare());
  const AuditTrust trust = PUDICA_TRY(choose_trust(globals, arguments));
  std::vector<std::string> fingerprints;
  fingerprints.reserve(trust.keys.size());
  for (const std::string& key : trust.keys) fingerprints.push_back(to_hex(sha256(key)));
  arguments.options.public_keys = trust.keys;
  arguments.options.checks_signatures = !trust.keys.empty();
  arguments.options.reads_past_problems = true;

  AuditRows rows(globals.json, fingerprints);
  AuditRemarks remarks(query.key_id);
  const auto wants = [&](const audit::RecordView& record) {
    remarks.note_rules(record);
    return query.wants(record);
  };
  const auto take = [&](const audit::Found& found) {
    remarks.note_shown(audit::RecordView(found.line));
    return rows.add(found);
  };
  const Result<audit::Verdict> verdict = audit::search_log({arguments.options, wants, take});
  if (verdict.ok() || rows.count() > 0) PUDICA_TRY(rows.finish());
  PUDICA_TRY(verdict);

  std::vector<std::string> lines = describe_showing(rows, *verdict, trust, fingerprints);
  remarks.add_to(lines, *verdict);
  lines.insert(lines.end(), verdict->problems.begin(), verdict->problems.end());
  if (globals.json) {
    for (const std::string& line : lines) notice(line);
  } else {
    PUDICA_TRY(print(cat(rows.count() > 0 ? "\n" : "", join(lines, "\n"), "\n")));
  }
  if (verdict->problems.empty()) return {};
  return Error{Category::kDataLoss, "AUDIT_UNSOUND",
               cat("the audit log does not verify, so this answer may lack records: ",
                   verdict->problems.front())};
}

}  // namespace

void add_audit_show_command(Command top) {
  const auto arguments = std::make_shared<ShowArguments>();
  Command command = top.command("audit").command("show", "Say who used or changed a key, and when");
  add_audit_source_options(command, arguments->options, arguments->key_files);
  arguments->query.add_options(command);
  command.details(
      "CHECKPOINT names the one that covers the record, with ? if its signature was not verified.\n"
      "Example:\n"
      "  pudica audit show /var/log/pudica --key-id root-ca --since 2026-03");
  command.action([arguments](const Globals& globals) { return show_audit(globals, *arguments); });
}

}  // namespace pudica::cli
