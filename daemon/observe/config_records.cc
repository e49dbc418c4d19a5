#include "observe/config_records.h"

#include <unistd.h>

#include <filesystem>

#include "shared/base/file.h"
#include "shared/base/text.h"

namespace pudica::observe {
namespace {

constexpr size_t kLargestRuleFile = size_t{256} << 20;
constexpr size_t kRulePart = 2048;  // A record's text is cut there, and no change may hide past it.

std::string hash_of_rules(const RuleLines& rules) {
  std::string lines;
  for (const auto& [rule, file] : rules) lines += cat(rule, "\n");
  return to_hex(sha256(lines));
}

RuleLines load_rules(const std::string& path) {
  RuleLines rules;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return rules;
  const Result<std::string> text = read_file(path, kLargestRuleFile);
  for (const std::string& line : split(text.ok() ? *text : "", '\n')) {
    if (const auto fields = split(line, '\t'); fields.size() == 2) rules[fields[0]] = fields[1];
  }
  return rules;
}

Result<> save_rules(const std::string& path, const RuleLines& rules) {
  std::string text;
  for (const auto& [rule, file] : rules) text += cat(rule, "\t", printable(file), "\n");
  return replace_file(path, text);
}

// No character is split between two parts.
std::vector<std::string_view> parts_of_rule(std::string_view rule) {
  std::vector<std::string_view> parts;
  while (!rule.empty()) {
    size_t size = std::min(rule.size(), kRulePart);
    while (size < rule.size() && size > kRulePart - 3 && (rule[size] & 0xc0) == 0x80) --size;
    parts.push_back(rule.substr(0, size));
    rule.remove_prefix(size);
  }
  return parts;
}

void add_rule_records(std::vector<audit::RecordBody>& records, audit::Event event,
                      const RuleLines& rules, const RuleLines& except) {
  for (const auto& [rule, file] : rules) {
    if (except.contains(rule)) continue;
    const std::vector<std::string_view> parts = parts_of_rule(rule);
    for (size_t i = 0; i < parts.size(); ++i) {
      event.detail = parts[i];
      audit::RecordBody& record = records.emplace_back("rule", event).add("file", file);
      if (parts.size() > 1) record.add("part", i + 1).add("parts", parts.size());
    }
  }
}

}  // namespace

ConfigRecords::ConfigRecords(std::string path, const std::string& audit_folder)
    : path_(std::move(path)) {
  if (const auto files = audit::list_files(audit_folder); files.ok() && !files->empty()) {
    recorded_ = load_rules(path_);
  } else {
    saved_ = access(path_.c_str(), F_OK) != 0;
  }
}

audit::RecordBody ConfigRecords::describe(audit::RecordBody record,
                                          const ConfigFacts& config) const {
  record.add("config_sha256", to_hex(config.sha256)).add("owner", config.owner);
  record.add("rules_sha256", hash_of_rules(config.rules));
  record.add("rules_before", hash_of_rules(recorded_));
  return record;
}

Result<> ConfigRecords::record(AuditLog& log, std::vector<audit::RecordBody> records,
                               std::string_view who, const RuleLines& rules) {
  add_rule_records(records, {.who = who, .action = "removed"}, recorded_, rules);
  add_rule_records(records, {.who = who, .action = "added"}, rules, recorded_);
  saved_ = saved_ && rules == recorded_;
  recorded_ = rules;
  // The log comes first: after a crash or a full disk a change is told twice rather than never.
  if (!records.empty()) PUDICA_TRY(log.record_lasting(std::move(records)));
  if (!saved_) PUDICA_TRY(save_rules(path_, recorded_));
  saved_ = true;
  return {};
}

}  // namespace pudica::observe
