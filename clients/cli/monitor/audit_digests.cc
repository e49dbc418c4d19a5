#include "cli/monitor/audit_digests.h"

#include "shared/audit/line_reader.h"
#include "shared/base/text.h"

namespace pudica::cli {

Result<audit::DigestSet> read_digests(const std::string& path) {
  audit::LineReader reader = PUDICA_TRY(audit::LineReader::open(path));
  audit::DigestSet digests;
  while (PUDICA_TRY(reader.next())) {
    const std::string_view hex = reader.line().substr(0, reader.line().find_first_of(" \t\r"));
    const std::string digest = from_hex(hex).value_or("");
    if (digest.empty()) {
      return Error{Category::kInvalidArgument, "INVALID_ARGUMENT",
                   cat("line ", digests.count() + 1, " of ", quote(path),
                       " is no digest; write one a line, in hex")};
    }
    digests.add(digest);
  }
  return digests;
}

void UseFilter::add(const audit::RecordView& record, audit::DigestSet& digests) const {
  const std::string_view time = record.text("time");
  if (record.text("key") != key_id || record.text("outcome") != "OK" ||
      (!who.empty() && record.text("who") != who) || time < since ||
      (!until.empty() && time >= until)) {
    return;
  }
  const std::string_view event = record.text("event");
  if (event == "use") digests.add(from_hex(record.text("digest")).value_or(""));
  if (event == "summary") {
    digests.add_summary(record.number("count").value_or(0),
                        from_hex(record.text("digests")).value_or(""));
  }
}

}  // namespace pudica::cli
