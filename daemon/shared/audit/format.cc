#include "shared/audit/format.h"

#include <algorithm>
#include <ctime>
#include <filesystem>

#include "shared/audit/decompressor.h"
#include "shared/base/hex.h"
#include "shared/base/text.h"

namespace pudica::audit {
namespace {

constexpr size_t kFileDigits = 16;
constexpr size_t kLongestKeyName = 256;

struct SeriesNames {
  std::string_view prefix, suffix, statement;
};

// Programs that read the log as audit-* or as *.jsonl must not meet the history.
SeriesNames names_of(Series series) {
  return series == Series::kLog ? SeriesNames{"audit-", ".jsonl", "checkpoint"}
                                : SeriesNames{"history-", ".ndjson", "history"};
}

std::string zero_padded(uint64_t number, size_t width) {
  const std::string digits = std::to_string(number);
  return std::string(width - std::min(width, digits.size()), '0') + digits;
}

bool is_plain(char letter) {
  return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
}

bool is_ascii(char letter) { return static_cast<uint8_t>(letter) < 0x80; }

// JSON cannot hold invalid UTF-8, so such bytes appear as the four characters \xNN.
void append_escaped(std::string& out, std::string_view text) {
  while (!text.empty()) {
    size_t taken =
        std::ranges::find_if_not(text, [](char letter) { return is_plain(letter); }) - text.begin();
    if (taken > 0) {
      out += text.substr(0, taken);
    } else if (is_ascii(text[0])) {
      taken = 1;
      const bool control = text[0] != '"' && text[0] != '\\';
      out += control ? "\\u00" + to_hex(text.substr(0, 1)) : cat("\\", text.substr(0, 1));
    } else {
      taken = std::ranges::find_if(text, is_ascii) - text.begin();
      for (const char letter : printable(text.substr(0, taken))) {
        out.append(letter == '\\' ? 2 : 1, letter);
      }
    }
    text.remove_prefix(taken);
  }
}

}  // namespace

RecordBody::RecordBody(std::string_view event) {
  json_.reserve(320);
  add("event", event);
}

RecordBody::RecordBody(std::string_view event, const Event& fields) : RecordBody(event) {
  add("who", fields.who);
  add("action", fields.action);
  add("key", fields.key, kLongestKeyName);
  add("key_uid", fields.key_uid, kLongestKeyName);
  if (2 * fields.digest.size() > kLongestKeyName) {
    add("digest", to_hex(fields.digest), kLongestKeyName);
  } else if (!fields.digest.empty()) {
    digest_size_ = fields.digest.size();
    digest_start_ = json_.append(R"(,"digest":")").size();
    json_.append((2 * digest_size_) + 1, '"');
    write_hex(fields.digest, &json_[digest_start_]);
  }
  add("detail", fields.detail);
  add("approval", fields.approval);
  add("outcome", fields.outcome);
  add("address", fields.address);
  add("serial", fields.serial, kLongestKeyName);
}

RecordBody::RecordBody(const RecordView& original) : json_(original.body()) {}

bool RecordBody::repeat(const Event& own, const Event& next) {
  Event alike = own;
  alike.digest = next.digest;
  if (digest_size_ == 0 || next.digest.size() != digest_size_ || alike != next) return false;
  more_digests_ += next.digest;
  return true;
}

RecordBody& RecordBody::add(std::string_view name, std::string_view text, size_t longest) {
  if (text.empty()) return *this;
  json_.append(",\"").append(name).append("\":\"");
  append_escaped(json_, text.substr(0, longest));
  json_ += text.size() > longest ? "...\"" : "\"";
  return *this;
}

RecordBody& RecordBody::add(std::string_view name, uint64_t number) {
  json_ += cat(",\"", name, "\":", number);
  return *this;
}

void RecordBody::append_members(std::string& line, size_t index) const {
  const size_t start = line.size();
  line += json_;
  if (index == 0) return;
  write_hex(std::string_view(more_digests_).substr((index - 1) * digest_size_, digest_size_),
            &line[start + digest_start_]);
}

void append_record(std::string& lines, ChainHead& head, std::string_view time,
                   const RecordBody& body) {
  static_assert(kVersion == 1);
  for (size_t index = 0; index < body.records(); ++index) {
    const size_t start = lines.size();
    lines.append(R"({"v":1,"seq":)").append(std::to_string(++head.sequence));
    lines.append(R"(,"time":")").append(time).push_back('"');
    body.append_members(lines, index);
    lines.append(R"(,"prev":")").append(head.hash).append("\"}");
    const std::array<char, 32> hash = sha256_array(std::string_view(lines).substr(start));
    head.hash.resize(2 * hash.size());
    write_hex({hash.data(), hash.size()}, head.hash.data());
    lines += '\n';
  }
}

std::string record_time_now() {
  thread_local time_t formatted_second = -1;
  thread_local std::string formatted;
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (now.tv_sec != formatted_second) {
    formatted_second = now.tv_sec;
    formatted = format_time(now.tv_sec);
    formatted.insert(formatted.size() - 1, ".000000");
  }
  auto digit = formatted.rbegin();
  for (auto left = now.tv_nsec / 1000; *++digit != '.'; left /= 10) {
    *digit = static_cast<char>('0' + (left % 10));
  }
  return formatted;
}

RecordBody checkpoint_body(const ChainHead& covered, std::string_view signature) {
  RecordBody body("checkpoint");
  body.add("covers", covered.sequence).add("hash", covered.hash);
  body.add("signature", to_hex(signature));
  return body;
}

std::string checkpoint_statement(const ChainHead& covered, std::string_view time, Series series) {
  return cat("pudica audit ", names_of(series).statement, " ", kVersion, " ", covered.sequence, " ",
             covered.hash, " ", time);
}

bool RecordView::well_formed() const {
  return line_.starts_with('{') && line_.ends_with('}') && number("v") == kVersion &&
         number("seq").value_or(0) > 0 && !text("event").empty() && text("prev").size() == 64;
}

// Inside a string every quote follows a backslash, so a caller's text cannot pose as a member.
std::string_view RecordView::value_onward(std::string_view name) const {
  const std::string member = cat(name == "v" ? "{\"" : ",\"", name, "\":");
  const size_t start = line_.find(member);
  return start == std::string_view::npos ? "" : line_.substr(start + member.size());
}

std::string_view RecordView::text(std::string_view name) const {
  const std::string_view value = value_onward(name);
  if (!value.starts_with('"')) return {};
  return value.substr(1, value.find_first_of("\"\\", 1) - 1);
}

std::string_view RecordView::escaped_text(std::string_view name) const {
  const std::string_view value = value_onward(name);
  if (!value.starts_with('"')) return {};
  size_t end = 1;
  while (end < value.size() && value[end] != '"') end += value[end] == '\\' ? 2 : 1;
  return value.substr(1, end - 1);
}

std::optional<uint64_t> RecordView::number(std::string_view name) const {
  const std::string_view value = value_onward(name);
  return parse_number(value.substr(0, value.find_first_of(",}")));
}

ChainHead RecordView::as_head() const { return {number("seq").value_or(0), to_hex(sha256(line_))}; }

std::string_view RecordView::body() const {
  const std::string_view head = line_.substr(0, line_.rfind(R"(,"prev":)"));
  return head.substr(std::min(head.size(), head.find(R"(,"event":)")));
}

File file_at(const std::string& folder, uint64_t first_sequence, Series series) {
  const SeriesNames names = names_of(series);
  const std::string name =
      cat(names.prefix, zero_padded(first_sequence, kFileDigits), names.suffix);
  return {std::filesystem::path(folder) / name, first_sequence};
}

Result<std::vector<File>> list_files(const std::string& folder, Series series, bool archive) {
  const std::string_view prefix = names_of(series).prefix;
  std::vector<File> files;
  std::error_code failure;
  for (std::filesystem::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(prefix)) continue;
    const auto first = parse_number(name.substr(prefix.size(), kFileDigits));
    if (first && file_at("", *first, series).path == (archive ? uncompressed_name(name) : name)) {
      files.push_back({entry->path(), *first});
    }
  }
  if (failure) return system_error(cat("cannot list ", quote(folder)), failure.value());
  std::ranges::sort(files, {}, &File::path);
  files.erase(std::ranges::unique(files, {}, &File::first_sequence).begin(), files.end());
  return files;
}

}  // namespace pudica::audit
