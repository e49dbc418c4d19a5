#include "cli/monitor/audit_rows.h"

#include "shared/base/text.h"

namespace pudica::cli {
namespace {

constexpr size_t kAuditPageRows = 200;
constexpr size_t kShownUidDigits = 8;
constexpr size_t kShownTimeSize = 19;

// With the log's own number for it. A line that was edited need not be JSON, and is shown as text.
Json parse_record(const audit::Found& found) {
  constexpr int kDeepest = 16;  // Printing is recursive.
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth < kDeepest; };
  const audit::RecordView view(found.line);
  Json record = Json::parse(found.line, is_shallow, false);
  if (!record.is_object()) {
    record = {{"seq", view.number("seq").value_or(0)}, {"unreadable", printable(found.line)}};
  }
  if (found.series == audit::Series::kHistory) {
    record["history_seq"] = view.number("seq").value_or(0);
    record["seq"] = view.number("log_seq").value_or(0);
    record.erase("log_seq");
  }
  record.erase("v");
  record.erase("prev");
  return record;
}

// In quotes unless it is one plain word, so that no text can pose as another column or member.
std::string as_word(const Json& value) {
  const auto* text = value.get_ptr<const std::string*>();
  const auto is_plain = [](char byte) { return byte > ' ' && byte <= '~' && byte != '"'; };
  const bool is_word = text != nullptr && !text->empty() && std::ranges::all_of(*text, is_plain);
  return is_word ? *text : json_text(value);
}

std::string take_cell(Json& record, const char* member, size_t longest = SIZE_MAX) {
  if (!record.contains(member)) return "-";
  Json value = std::move(record[member]);
  record.erase(member);
  return as_word(value.is_string() ? Json(value.get<std::string>().substr(0, longest)) : value);
}

}  // namespace

AuditRows::AuditRows(bool json, std::vector<std::string> fingerprints)
    : json_(json), fingerprints_(std::move(fingerprints)) {}

// Anyone can write a checkpoint, so it counts only if its signature was verified.
bool AuditRows::is_covered(const audit::Found& found) const {
  return found.cover.checkpoint != 0 && !fingerprints_.empty();
}

std::string AuditRows::json_row(Json record, const audit::Found& found) const {
  const bool covered = is_covered(found);
  record["covered"] = covered;
  record["checkpoint"] = found.cover.checkpoint != 0 ? Json(found.cover.checkpoint) : Json();
  record["verified_with"] = covered ? Json(fingerprints_.at(found.cover.key)) : Json();
  return json_text(record);
}

std::vector<std::string> AuditRows::table_row(Json record, const audit::Found& found) const {
  const std::string checkpoint =
      found.cover.checkpoint == 0 ? "none"
                                  : cat(found.series == audit::Series::kHistory ? "history:" : "",
                                        found.cover.checkpoint, fingerprints_.empty() ? "?" : "");
  std::vector<std::string> row{take_cell(record, "seq"),
                               take_cell(record, "time", kShownTimeSize),
                               checkpoint,
                               take_cell(record, "who"),
                               take_cell(record, "event"),
                               take_cell(record, "action"),
                               take_cell(record, "key"),
                               take_cell(record, "key_uid", kShownUidDigits),
                               take_cell(record, "outcome")};
  for (const char* member : {"signature", "digests", "history_seq"}) record.erase(member);
  std::vector<std::string> others;
  for (const auto& [name, value] : record.items()) {
    others.push_back(cat(as_word(name), "=", as_word(value)));
  }
  if (!others.empty()) row.push_back(join(others, " "));
  return row;
}

Result<> AuditRows::add(const audit::Found& found) {
  if (json_) {
    text_ += cat(count_ == 0 ? "[\n  " : ",\n  ", json_row(parse_record(found), found));
  } else {
    if (table_.empty()) {
      table_.push_back({"SEQ", "TIME (UTC)", "CHECKPOINT", "WHO", "EVENT", "ACTION", "KEY", "UID",
                        "OUTCOME", "DETAILS"});
    }
    table_.push_back(table_row(parse_record(found), found));
  }
  covered_ += is_covered(found) ? 1 : 0;
  return ++count_ % kAuditPageRows == 0 ? print_page() : Result<>();
}

// Each page of a table has its own widths, and so its own heading.
Result<> AuditRows::print_page() {
  return print_bytes(std::exchange(text_, "") + format_table(std::exchange(table_, {})));
}

Result<> AuditRows::finish() {
  if (json_) text_ += count_ == 0 ? "[]\n" : "\n]\n";
  return print_page();
}

}  // namespace pudica::cli
