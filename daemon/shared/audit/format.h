// The audit log's lines and file names, for its writer and its verifier.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/audit/event.h"
#include "shared/base/result.h"

namespace pudica::audit {

inline constexpr uint64_t kVersion = 1;
inline constexpr size_t kLongestLine = 32768;

// A folder holds two chains: the log, and the history, which has what is kept of its pruned files.
enum class Series : uint8_t { kLog, kHistory };

// The end of a chain: its last record's number, and the SHA-256 of that line in hex.
struct ChainHead {
  uint64_t sequence = 0;
  std::string hash = std::string(64, '0');

  bool operator==(const ChainHead&) const = default;
};

class RecordView;

// The members of a record between "time" and "prev". Making one needs no lock.
class RecordBody {
 public:
  explicit RecordBody(std::string_view event);
  RecordBody(std::string_view event, const Event& fields);
  explicit RecordBody(const RecordView& original);

  // If `next` differs only in its digest from `own`, of which this was made, it stands for one more
  // record from now on. So the items of a batch share their text.
  bool repeat(const Event& own, const Event& next);

  // Cuts a long text short, and leaves an empty one out.
  RecordBody& add(std::string_view name, std::string_view text, size_t longest = 2048);
  RecordBody& add(std::string_view name, uint64_t number);

  [[nodiscard]] const std::string& json() const { return json_; }
  [[nodiscard]] size_t records() const {
    return 1 + (more_digests_.empty() ? 0 : more_digests_.size() / digest_size_);
  }
  void append_members(std::string& line, size_t index) const;

 private:
  std::string json_;
  size_t digest_size_ = 0;  // In bytes; zero unless `json_` has an Event's whole digest.
  size_t digest_start_ = 0;
  std::string more_digests_;
};

// Appends to `lines` the records that follow `head`, and moves `head` on to the last.
void append_record(std::string& lines, ChainHead& head, std::string_view time,
                   const RecordBody& body);

// "2026-03-01T12:00:00.123456Z"
std::string record_time_now();

RecordBody checkpoint_body(const ChainHead& covered, std::string_view signature);
// What a checkpoint's signature is over.
std::string checkpoint_statement(const ChainHead& covered, std::string_view time,
                                 Series series = Series::kLog);

// A line without its newline. It reads the layout that append_record writes, not any JSON: a line
// that was laid out anew has another hash anyway.
class RecordView {
 public:
  explicit RecordView(std::string_view line) : line_(line) {}

  [[nodiscard]] std::string_view line() const { return line_; }
  // Whether it has the members that every record of this version has.
  [[nodiscard]] bool well_formed() const;
  // Up to the first escape or quote, so for members that the log itself fills.
  [[nodiscard]] std::string_view text(std::string_view name) const;
  // All of it, with its escapes as they stand.
  [[nodiscard]] std::string_view escaped_text(std::string_view name) const;
  [[nodiscard]] std::optional<uint64_t> number(std::string_view name) const;
  [[nodiscard]] ChainHead as_head() const;
  // From the comma before "event" to the one before "prev".
  [[nodiscard]] std::string_view body() const;

 private:
  [[nodiscard]] std::string_view value_onward(std::string_view name) const;

  std::string_view line_;
};

struct File {
  std::string path;
  uint64_t first_sequence = 0;
};

File file_at(const std::string& folder, uint64_t first_sequence, Series series = Series::kLog);
// A chain's files in `folder`, oldest first. Other files there are ignored, and so are compressed
// ones unless it is an archive. There a file counts once, however many forms of it there are.
Result<std::vector<File>> list_files(const std::string& folder, Series series = Series::kLog,
                                     bool archive = false);

}  // namespace pudica::audit
