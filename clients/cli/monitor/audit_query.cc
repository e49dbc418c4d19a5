#include "cli/monitor/audit_query.h"

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "shared/base/text.h"

namespace pudica::cli {
namespace {

// "2026-03", "2026-03-01 12:00" and "2026-03-01T13:00:00.5+01:00" all become the log's kind of
// time.
Result<std::string> as_record_time(const std::string& given, std::string_view option) {
  if (given.empty()) return given;
  const Error wrong = usage_error(cat(
      option, " takes a time in UTC such as 2026-03-01 or 2026-03-01T12:00, not ", quote(given)));
  constexpr std::string_view kEarliest = "0000-01-01T00:00:00.000000";
  constexpr size_t kDateSize = 10;
  constexpr size_t kWholeSeconds = 19;

  std::string text = given.substr(0, given.find_first_of("Z+-", kDateSize));
  std::tm zone{};
  const char* rest = given.c_str() + text.size();
  if (*rest != '\0') rest = strptime(rest, "%z", &zone);
  if (text.size() > kDateSize && text[kDateSize] == ' ') text[kDateSize] = 'T';
  const bool ends_a_field = text.size() > kWholeSeconds + 1 || text.size() % 3 == 1;
  if (rest == nullptr || *rest != '\0' || text.size() < 4 || !ends_a_field) return wrong;

  text += kEarliest.substr(std::min(text.size(), kEarliest.size()));
  std::tm fields{};
  const bool parsed = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &fields) != nullptr;
  const int64_t seconds = timegm(&fields);
  if (!parsed || !format_time(seconds).starts_with(text.substr(0, kWholeSeconds)) ||
      text[kWholeSeconds] != '.' || !parse_number(text.substr(kWholeSeconds + 1))) {
    return wrong;
  }
  return cat(format_time(seconds - zone.tm_gmtoff).substr(0, kWholeSeconds),
             text.substr(kWholeSeconds, kEarliest.size() - kWholeSeconds), "Z");
}

// Whether a rule holds for the key. Of a long one, no part can tell.
bool rule_names_key(const audit::RecordView& record, std::string_view id) {
  constexpr std::string_view kKeys = " keys=";
  std::string_view keys = record.escaped_text("detail");
  if (record.number("parts") || keys.starts_with("trust_owner=")) return true;
  const size_t start = keys.find(kKeys);
  if (start == std::string_view::npos) return false;
  keys.remove_prefix(start + kKeys.size());
  return std::ranges::any_of(split(keys.substr(0, keys.find(' ')), ','), [&](std::string_view key) {
    return key.ends_with('*') ? id.starts_with(key.substr(0, key.size() - 1)) : id == key;
  });
}

}  // namespace

void AuditQuery::add_options(Command& command) {
  command.option("--key-id", key_id, "Only what concerns the keys that have had this ID")
      .placeholder("ID");
  command.option("--uid", key_uid, "Only the key whose uid begins so").placeholder("HEX");
  command.option("--who", who, "Only this caller, as uid:1000 or dns:web1").placeholder("NAME");
  command.option("--event", events, "Only these events or actions, with commas: use,DeleteKey")
      .placeholder("LIST");
  command.option("--since", since, "From this time on, as 2026-03-01T12:00 in UTC")
      .placeholder("TIME");
  command.option("--until", until, "Before this time").placeholder("TIME");
}

Result<> AuditQuery::prepare() {
  since = PUDICA_TRY(as_record_time(since, "--since"));
  until = PUDICA_TRY(as_record_time(until, "--until"));
  if (!events.empty()) events = split(join(events, ","), ',');
  if (std::ranges::count(events, "") > 0) return usage_error("--event has an empty name");
  if (std::ranges::count(events, "use") > 0) events.emplace_back("summary");
  if (key_uid.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return usage_error("--uid takes the hex digits that `pudica key show` prints, or their start");
  }
  const audit::RecordBody body = audit::RecordBody("").add("who", who);
  who_member_ = audit::RecordView(body.json()).escaped_text("who");
  return {};
}

bool AuditQuery::concerns_key(const audit::RecordView& record) const {
  if (!record.text("key_uid").starts_with(key_uid)) return false;
  if (key_id.empty() || record.escaped_text("key") == key_id) return true;
  const std::string_view event = record.text("event");
  if (event == "rule") return !events.empty() && rule_names_key(record, key_id);
  // The record of a label's move is the new holder's, but the old one has changed too.
  return event == "management" &&
         record.escaped_text("detail").ends_with(cat(" label_taken_from=", key_id));
}

// A sum stands for the whole time since its first call, and a late record for an earlier moment.
bool AuditQuery::is_in_time(const audit::RecordView& record) const {
  if (since.empty() && until.empty()) return true;
  const std::string_view happened = record.text("happened");
  const std::string_view end = happened.empty() ? record.text("time") : happened;
  const std::string_view start = record.text("since");
  return end >= since && (until.empty() || (start.empty() ? end : start) < until);
}

bool AuditQuery::wants(const audit::RecordView& record) const {
  const auto names_it = [&](std::string_view name) {
    return std::ranges::any_of(std::array{"event", "action"}, [&](const char* member) {
      const std::string_view value = record.text(member);
      return value.size() == name.size() &&
             strncasecmp(value.data(), name.data(), name.size()) == 0;
    });
  };
  return concerns_key(record) && (who.empty() || record.escaped_text("who") == who_member_) &&
         (events.empty() || std::ranges::any_of(events, names_it)) && is_in_time(record);
}

}  // namespace pudica::cli
