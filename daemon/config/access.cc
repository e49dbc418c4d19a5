#include "config/access.h"

#include <cctype>
#include <set>
#include <span>

#include "config/table.h"
#include "keys/checks.h"
#include "shared/base/text.h"

namespace pudica::config {
namespace {

using policy::Pattern;

Pattern to_pattern(const std::string& text) {
  const bool open = text.ends_with('*');
  return {text.substr(0, text.size() - (open ? 1 : 0)), open};
}

Error bad_pattern(const std::string& text, std::string_view whole) {
  return bad_config(
      cat("cannot have ", quote(text), "; write ", whole, ", or its beginning and then one *"));
}

// Also puts a DNS name in lower case, as callers' names are.
bool is_identity_pattern(Pattern& pattern) {
  std::string& stem = pattern.stem;
  if (stem.empty()) return pattern.open;
  if (stem.starts_with("uid:")) {
    const std::string uid = stem.substr(4);
    return pattern.open ? uid.empty()
                        : cat(static_cast<uint32_t>(parse_number(uid).value_or(0))) == uid;
  }
  if (stem.starts_with("dns:")) {
    for (char& c : stem) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return (stem.starts_with("dns:") || stem.starts_with("uri:")) &&
         (stem.size() > 4 || pattern.open) && stem.find_first_of("* ") == std::string::npos;
}

Result<Pattern> parse_identity_pattern(const std::string& text) {
  if (Pattern pattern = to_pattern(text); is_identity_pattern(pattern)) return pattern;
  return bad_pattern(text, "uid:NUMBER, uri:URI or dns:NAME");
}

std::vector<Pattern> read_patterns(Table& table, std::string_view key) {
  std::vector<std::string> texts;
  table.read(key, texts);
  std::vector<Pattern> patterns;
  for (const std::string& text : texts) {
    const Result<Pattern> pattern =
        key == "keys" ? parse_key_pattern(text) : parse_identity_pattern(text);
    table.check(key, pattern);
    if (pattern.ok()) patterns.push_back(*pattern);
  }
  return patterns;
}

// Bit n stands for choice n.
Result<uint32_t> parse_choices(const std::vector<std::string>& names,
                               std::span<const std::string_view> choices) {
  uint32_t chosen = 0;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(choices, name);
    if (found == choices.end()) {
      return bad_config(cat("cannot have ", quote(name), "; choose from ",
                            join({choices.begin(), choices.end()}, ", ")));
    }
    chosen |= 1U << (found - choices.begin());
  }
  return chosen;
}

policy::Roles read_roles(Table& table) {
  std::vector<std::string> names;
  table.read("roles", names);
  const Result<policy::Roles> roles = parse_roles(names);
  table.check("roles", roles);
  return roles.ok() ? *roles : 0;
}

void read_grant(Table& table, policy::Rules& rules) {
  rules.grants.push_back(
      {read_patterns(table, "identities"), read_patterns(table, "keys"), read_roles(table)});
  for (const char* key : {"identities", "keys", "roles"}) {
    if (!table.has(key)) table.reject(key, "is missing from this [[grant]]");
  }
}

void read_quota(Table& table, policy::Rules& rules) {
  const bool of_keys = table.has("keys");
  policy::QuotaRule rule{read_patterns(table, "identities")};
  if (std::vector<Pattern> keys = read_patterns(table, "keys"); of_keys)
    rule.subjects = std::move(keys);
  if (of_keys == table.has("identities")) {
    table.reject("identities", "or `keys`, and not both, must say what this [[quota]] limits");
  }
  table.read("rate", rule.limits.rate, 1e9);
  table.read("burst", rule.limits.burst, 0);
  table.read("in_flight", rule.limits.in_flight, 0);
  table.read("daily", rule.limits.daily, 0);
  if (rule.limits.burst != 0 && rule.limits.rate == 0) table.reject("burst", "needs a `rate`");
  for (const auto& [name, limit] :
       {std::pair{"creations_per_minute", &rule.management.creations_per_minute},
        {"changes_per_hour", &rule.management.changes_per_hour},
        {"reads_per_second", &rule.management.reads_per_second}}) {
    table.read(name, *limit, 0);
    if (of_keys && table.has(name)) table.reject(name, "goes with `identities`, not with `keys`");
  }
  (of_keys ? rules.key_quotas : rules.identity_quotas).push_back(std::move(rule));
}

keys::Actions read_actions(Table& table) {
  std::vector<std::string> names;
  table.read("actions", names);
  const Result<uint32_t> actions = parse_choices(names, keys::kActionNames);
  table.check("actions", actions);
  return actions.ok() ? *actions : 0;
}

// A pattern would make an approver of whoever can get one more name.
std::vector<policy::Names> read_approvers(Table& table) {
  constexpr size_t kMostNames = 64;
  std::vector<policy::Names> people;
  table.read("approvers", people);
  std::set<std::string> seen;
  for (policy::Names& person : people) {
    if (person.empty()) table.reject("approvers", "cannot have an empty list of names");
    for (std::string& name : person) {
      Pattern pattern = to_pattern(name);
      if (pattern.open || !is_identity_pattern(pattern)) {
        table.reject("approvers", cat("cannot have ", quote(name),
                                      "; write uid:NUMBER, uri:URI or dns:NAME, without *"));
      }
      name = pattern.stem;
      if (!seen.insert(name).second) table.reject("approvers", cat("has ", quote(name), " twice"));
    }
  }
  if (seen.size() > kMostNames) table.reject("approvers", cat("may have ", kMostNames, " names"));
  return people;
}

void read_approval(Table& table, policy::Rules& rules) {
  for (const char* key : {"keys", "actions", "approvers", "needed"}) {
    if (!table.has(key)) table.reject(key, "is missing from this [[approval]]");
  }
  policy::ApprovalRule rule{read_patterns(table, "keys"), read_actions(table),
                            read_approvers(table)};
  // Such a rule would look like a protection, and be none.
  if (rule.keys.empty()) table.reject("keys", "must name at least one key");
  if (rule.actions == 0) table.reject("actions", "must have use, delete or update");
  if (rule.approvers.empty()) table.reject("approvers", "must name at least one person");
  table.read("needed", rule.needed, 1, rule.approvers.size());
  table.read("max_uses", rule.max_uses, 1, rule.max_uses);
  table.read("max_minutes", rule.max_minutes, 1, rule.max_minutes);
  rules.approvals.push_back(std::move(rule));
}

}  // namespace

Result<Pattern> parse_key_pattern(const std::string& text) {
  Pattern pattern = to_pattern(text);
  if (text == "*" || keys::check_id(pattern.stem).ok()) return pattern;
  return bad_pattern(text, "a key's ID");
}

Result<policy::Roles> parse_roles(const std::vector<std::string>& names) {
  return static_cast<policy::Roles>(PUDICA_TRY(parse_choices(names, policy::kRoleNames)));
}

void read_rules(Table& top, policy::Rules& rules) {
  top.read_tables("grant", [&rules](Table& table) { read_grant(table, rules); });
  top.read_tables("quota", [&rules](Table& table) { read_quota(table, rules); });
  top.read_tables("approval", [&rules](Table& table) { read_approval(table, rules); });
}

}  // namespace pudica::config
