#include "shared/audit/verify.h"

#include <algorithm>
#include <cerrno>
#include <deque>
#include <filesystem>
#include <fstream>
#include <limits>
#include <map>

#include "shared/audit/format.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::audit {
namespace {

constexpr size_t kMostProblems = 20;

// Reads lines of bounded length, however long they are in the file.
class LineReader {
 public:
  explicit LineReader(const std::string& path) : file_(path, std::ios::binary) {}

  bool next() {
    file_.getline(buffer_.data(), static_cast<std::streamsize>(buffer_.size()));
    const auto taken = static_cast<size_t>(file_.gcount());
    line_ = std::string_view(buffer_).substr(0, file_.good() ? taken - 1 : taken);
    if (file_.rdstate() == std::ios::failbit && taken > 0) {
      file_.clear();
      file_.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    }
    return taken > 0;
  }

  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] bool lacks_newline() const { return file_.eof(); }
  [[nodiscard]] bool failed() const { return !file_.is_open() || file_.bad(); }

 private:
  std::ifstream file_;
  std::string buffer_ = std::string(kLongestLine, '\0');
  std::string_view line_;
};

Error unreadable(const std::string& path) {
  const int cause = errno;
  return system_error(cat("cannot read ", quote(path)), cause);
}

// By the number of their first record, so that renamed copies are put in order too.
Result<std::vector<std::string>> files_in_order(const std::vector<std::string>& paths) {
  std::multimap<uint64_t, std::string> ordered;
  for (const std::string& path : paths) {
    if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
      for (const File& file : PUDICA_TRY(list_files(path))) {
        ordered.emplace(file.first_sequence, file.path);
      }
      continue;
    }
    LineReader reader(path);
    reader.next();
    if (reader.failed()) return unreadable(path);
    ordered.emplace(RecordView(reader.line()).number("seq").value_or(UINT64_MAX), path);
  }
  std::vector<std::string> files;
  for (const auto& [first, path] : ordered) files.push_back(path);
  return files;
}

bool signed_by(EVP_PKEY* key, std::string_view digest, std::string_view signature) {
  const PkeyContext context(EVP_PKEY_CTX_new(key, nullptr));
  return context && EVP_PKEY_verify_init(context.get()) == 1 &&
         EVP_PKEY_verify(context.get(), byte_data(signature), signature.size(), byte_data(digest),
                         digest.size()) == 1;
}

class Verifier {
 public:
  Verifier(const VerifyOptions& options, std::vector<Pkey> keys)
      : options_(options), keys_(std::move(keys)) {}

  Result<> read(const std::string& path, bool is_last) {
    LineReader reader(path);
    file_ = printable(std::filesystem::path(path).filename().string());
    for (line_number_ = 1; reader.next(); ++line_number_) {
      if (is_last && reader.lacks_newline() && !RecordView(reader.line()).well_formed()) {
        verdict_.torn_end = true;
      } else {
        check(reader.line());
      }
    }
    if (reader.failed()) return unreadable(path);
    ++verdict_.files;
    return {};
  }

  Verdict finish() {
    end_run();
    verdict_.records.last = head_.sequence;
    const uint64_t owed = std::max(options_.from, pruned_through_ + 1);
    if (verdict_.records.first > owed) {
      report(cat("missing: ", describe({owed, verdict_.records.first - 1}),
                 ", and no signed record says that they were pruned"));
    }
    const uint64_t known = options_.through;
    if (known > verdict_.signed_through) {
      report(cat("no checkpoint covers record ", known, ": the log's end was cut off"));
    } else if (known != 0 && known < verdict_.records.first) {
      report(
          cat("record ", known, " is older than this log, so it proves nothing; give a later one"));
    }
    if (problems_ > kMostProblems) {
      verdict_.problems.push_back(cat("and ", problems_ - kMostProblems, " more"));
    }
    return std::move(verdict_);
  }

 private:
  struct Unsigned {
    ChainHead head;
    bool is_checkpoint = false;
    uint64_t prunes_through = 0;
  };

  void report(std::string problem) {
    if (++problems_ <= kMostProblems) verdict_.problems.push_back(std::move(problem));
  }

  void report_here(std::string_view problem) {
    report(cat(file_, ":", line_number_, ": ", problem));
  }

  void check(std::string_view line) {
    const RecordView record(line);
    if (line.ends_with('\r')) {
      if (!std::exchange(saw_carriage_return_, true)) {
        report_here("its line endings were changed to CRLF; copy the file again as binary");
      }
      return;
    }
    if (!record.well_formed()) {
      const bool newer = record.number("v").value_or(0) > kVersion;
      report_here(newer ? "a record of a newer format; upgrade pudica" : "not an audit record");
      return;
    }
    const ChainHead before{record.as_head().sequence - 1, std::string(record.text("prev"))};
    check_link(before);
    head_ = record.as_head();
    if (head_.sequence == options_.through && head_.hash != options_.through_hash) {
      report_here(cat("record ", head_.sequence, " is not the one seen before: the log was cut, ",
                      "and has grown again"));
    }

    const std::string_view event = record.text("event");
    if (event == "start") end_run();
    if (event == "checkpoint") check_checkpoint(record, before);
    unsigned_.push_back({head_, event == "checkpoint",
                         event == "prune" ? record.number("through").value_or(0) : 0});
  }

  void check_link(const ChainHead& before) {
    const uint64_t sequence = before.sequence + 1;
    if (verdict_.records.first == 0) {
      verdict_.records.first = sequence;
    } else if (before.sequence > head_.sequence) {
      report_here(cat("missing or moved: ", describe({head_.sequence + 1, before.sequence})));
    } else if (before.sequence < head_.sequence) {
      report_here(cat("record ", sequence, " is out of order, after record ", head_.sequence));
    } else if (before.hash != head_.hash) {
      report_here(cat("record ", head_.sequence, " or ", sequence,
                      " was edited: the second does not hold the hash of the first"));
    }
  }

  void check_checkpoint(const RecordView& record, ChainHead before) {
    const ChainHead covered{record.number("covers").value_or(0), std::string(record.text("hash"))};
    const std::string signature = from_hex(record.text("signature")).value_or("");
    const std::string_view time = record.text("time");
    const std::string digest = sha256(checkpoint_statement(covered, time));

    // Written afresh, to show that the line holds nothing beside what is signed.
    std::string expected;
    append_record(expected, before, time, checkpoint_body(covered, signature));
    const auto signs = [&](const Pkey& key) { return signed_by(key.get(), digest, signature); };
    if (before.hash != head_.hash || std::ranges::none_of(keys_, signs)) {
      report_here(cat("checkpoint ", head_.sequence, " is forged, or signed by another key"));
      return;
    }
    if (covered.sequence >= verdict_.records.first && !cover(covered)) {
      report_here(
          cat("checkpoint ", head_.sequence, " signs another history: ",
              describe({std::min(verdict_.signed_through + 1, covered.sequence), covered.sequence}),
              " cannot be trusted"));
      return;
    }
    ++verdict_.checkpoints;
    verdict_.signed_through = covered.sequence;
    verdict_.signed_hash = covered.hash;
    verdict_.signed_time = time;
  }

  bool cover(const ChainHead& covered) {
    const auto last = std::ranges::find_if(unsigned_, [&](const Unsigned& record) {
      return record.head.sequence == covered.sequence && record.head.hash == covered.hash;
    });
    if (last == unsigned_.end()) return false;
    for (auto record = unsigned_.begin(); record <= last; ++record) {
      pruned_through_ = std::max(pruned_through_, record->prunes_through);
    }
    unsigned_.erase(unsigned_.begin(), last + 1);
    return true;
  }

  // A daemon continues whatever chain it finds, so its checkpoints do not vouch for what the run
  // before it left unsigned.
  void end_run() {
    std::erase_if(unsigned_, [](const Unsigned& record) { return record.is_checkpoint; });
    if (unsigned_.empty()) return;
    const RecordRange range{unsigned_.front().head.sequence, unsigned_.back().head.sequence};
    if (!verdict_.uncovered.empty() && verdict_.uncovered.back().last + 1 == range.first) {
      verdict_.uncovered.back().last = range.last;
    } else {
      verdict_.uncovered.push_back(range);
    }
    unsigned_.clear();
  }

  const VerifyOptions& options_;
  const std::vector<Pkey> keys_;
  Verdict verdict_;
  size_t problems_ = 0;
  bool saw_carriage_return_ = false;
  std::string file_;
  uint64_t line_number_ = 0;
  ChainHead head_;
  std::deque<Unsigned> unsigned_;  // the records since the last one that a checkpoint covers
  uint64_t pruned_through_ = 0;
};

}  // namespace

std::string describe(const RecordRange& range) {
  if (range.first == range.last) return cat("record ", range.first);
  return cat("records ", range.first, " to ", range.last);
}

Result<Verdict> verify_log(const VerifyOptions& options) {
  std::vector<Pkey> keys;
  for (const std::string& der : options.public_keys) {
    const uint8_t* cursor = byte_data(der);
    keys.emplace_back(d2i_PUBKEY(nullptr, &cursor, static_cast<int64_t>(der.size())));
    if (!keys.back() || EVP_PKEY_is_a(keys.back().get(), "EC") != 1) {
      return Error{Category::kInvalidArgument, "INVALID_ARGUMENT",
                   "that is not an audit key, which is P-256; `pudica audit key` prints it"};
    }
  }
  const std::vector<std::string> files = PUDICA_TRY(files_in_order(options.paths));
  Verifier verifier(options, std::move(keys));
  for (const std::string& file : files) PUDICA_TRY(verifier.read(file, &file == &files.back()));
  Verdict verdict = verifier.finish();
  if (verdict.records.first == 0 && verdict.problems.empty()) {
    return Error{Category::kNotFound, "NOT_FOUND",
                 cat("no audit records in ", quote(join(options.paths, ", ")),
                     "; name the folder that holds the audit-*.jsonl files")};
  }
  return verdict;
}

}  // namespace pudica::audit
