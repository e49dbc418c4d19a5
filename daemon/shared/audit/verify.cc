#include "shared/audit/verify.h"

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>

#include "shared/audit/line_reader.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::audit {
namespace {

constexpr size_t kMostProblems = 20;
constexpr size_t kMostProblemsInFile = 1000;  // before the rest of it is left unread
// How far back a checkpoint can reach. One that comes later still is passed over, and the next
// covers its records.
constexpr size_t kMostUnsigned = size_t{1} << 18;

bool signed_by(EVP_PKEY* key, std::string_view digest, std::string_view signature) {
  const PkeyContext context(EVP_PKEY_CTX_new(key, nullptr));
  return context && EVP_PKEY_verify_init(context.get()) == 1 &&
         EVP_PKEY_verify(context.get(), byte_data(signature), signature.size(), byte_data(digest),
                         digest.size()) == 1;
}

class Verifier {
 public:
  Verifier(Series series, const VerifyOptions& options, std::vector<Pkey> keys)
      : series_(series), options_(options), keys_(std::move(keys)) {}

  [[nodiscard]] bool done() const { return verdict_.signed_through >= options_.stop_after; }

  Result<> read(const std::string& path, bool is_last) {
    LineReader reader = PUDICA_TRY(LineReader::open(path));
    file_ = printable(std::filesystem::path(path).filename().string());
    const size_t most = options_.reads_past_problems ? SIZE_MAX : problems_ + kMostProblemsInFile;
    for (line_number_ = 1; !done() && problems_ < most; ++line_number_) {
      if (!PUDICA_TRY(reader.next())) break;
      if (reader.line().ends_with('\r')) {
        report_here("its line endings were changed to CRLF; copy the file again as binary");
        break;
      }
      if (is_last && reader.lacks_newline() && !RecordView(reader.line()).well_formed()) {
        verdict_.torn_end = true;
      } else {
        check(reader.line());
      }
      PUDICA_TRY(settled_);
    }
    ++verdict_.files;
    return {};
  }

  Result<ChainVerdict> finish() {
    end_run();
    PUDICA_TRY(settled_);
    verdict_.records.last = head_.sequence;
    const uint64_t owed = std::max(options_.from, verdict_.pruned.through + 1);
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
      verdict_.problems.push_back(cat("and at least ", problems_ - kMostProblems, " more"));
    }
    return std::move(verdict_);
  }

 private:
  struct Unsigned {
    uint64_t sequence = 0;
    uint64_t visited = 0;
    std::array<char, 64> hash{};
    bool is_checkpoint = false;
  };

  void report(std::string problem) {
    if (++problems_ <= kMostProblems) verdict_.problems.push_back(std::move(problem));
  }

  void report_here(std::string_view problem) {
    report(cat(file_, ":", line_number_, ": ", problem));
  }

  void check(std::string_view line) {
    const RecordView record(line);
    if (line.size() >= kLongestLine || !record.well_formed()) {
      const bool newer = record.number("v").value_or(0) > kVersion;
      report_here(newer ? "a record of a newer format; upgrade pudica" : "not an audit record");
      return;
    }
    const uint64_t sequence = record.number("seq").value_or(0);
    if (series_ == Series::kHistory && verdict_.records.first == 0 && sequence < options_.from) {
      return;
    }
    const ChainHead before{sequence - 1, std::string(record.text("prev"))};
    check_link(before);
    head_ = record.as_head();
    if (head_.sequence == options_.through && head_.hash != options_.through_hash) {
      report_here(cat("record ", head_.sequence, " is not the one seen before: the log was cut, ",
                      "and has grown again"));
    }

    const std::string_view event = record.text("event");
    if (event == (series_ == Series::kLog ? "start" : "batch")) end_run();
    if (event == "checkpoint") check_checkpoint(record, before);
    await_checkpoint(event == "checkpoint");
    take_note(event, record);
    if (options_.visit) options_.visit(record);
  }

  void await_checkpoint(bool is_checkpoint) {
    unsigned_.push_back({head_.sequence, ++visited_, {}, is_checkpoint});
    head_.hash.copy(unsigned_.back().hash.data(), unsigned_.back().hash.size());
    if (unsigned_.size() <= kMostUnsigned) return;
    if (const Unsigned& oldest = unsigned_.front(); !oldest.is_checkpoint) {
      forgotten_ = {forgotten_ ? forgotten_->first : oldest.sequence, oldest.sequence};
    }
    unsigned_.pop_front();
  }

  void settle(const Cover& cover) {
    if (cover.visited <= settled_through_) return;
    settled_through_ = cover.visited;
    if (options_.settle && settled_.ok()) settled_ = options_.settle(cover);
  }

  void take_note(std::string_view event, const RecordView& record) {
    const auto number = [&](std::string_view name) { return record.number(name).value_or(0); };
    if (event == "prune") {
      if (prunings_.size() == kMostUnsigned) prunings_.pop_front();
      prunings_.emplace_back(
          visited_,
          Pruning{number("through"), {number("history"), std::string(record.text("hash"))}});
    } else if (event == "unsigned") {
      verdict_.copied_unsigned.push_back({number("first"), number("last")});
    } else if (event == "damage") {
      const uint64_t place = number(series_ == Series::kLog ? "seq" : "log_seq");
      if (place < verdict_.damaged_at) return;
      verdict_.damaged_at = place;
      verdict_.damage = printable(record.text("detail"));
    }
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
    // No later signature reaches back across a break, so what stands before one proves no pruning.
    if (before != head_) give_up_on_earlier();
  }

  void give_up_on_earlier() {
    prunings_.clear();
    settle({.visited = visited_});
  }

  void check_checkpoint(const RecordView& record, ChainHead before) {
    const ChainHead covered{record.number("covers").value_or(0), std::string(record.text("hash"))};
    const std::string signature = from_hex(record.text("signature")).value_or("");
    const std::string_view time = record.text("time");
    const std::string digest = sha256(checkpoint_statement(covered, time, series_));

    // Written afresh, to show that the line holds nothing beside what is signed.
    std::string expected;
    append_record(expected, before, time, checkpoint_body(covered, signature));
    const auto signs = [&](const Pkey& key) { return signed_by(key.get(), digest, signature); };
    const size_t key = std::ranges::find_if(keys_, signs) - keys_.begin();
    if (before.hash != head_.hash || (options_.checks_signatures && key == keys_.size())) {
      report_here(cat("checkpoint ", head_.sequence, " is forged, or signed by another key"));
      return;
    }
    if (covered.sequence >= verdict_.records.first && !cover(covered, key)) {
      if (forgotten_ && covered.sequence <= forgotten_->last) return;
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

  bool cover(const ChainHead& covered, size_t key) {
    const auto last = std::ranges::find_if(unsigned_, [&](const Unsigned& record) {
      return record.sequence == covered.sequence && std::ranges::equal(record.hash, covered.hash);
    });
    if (last == unsigned_.end()) return false;
    for (; !prunings_.empty() && prunings_.front().first <= last->visited; prunings_.pop_front()) {
      const Pruning& pruning = prunings_.front().second;
      if (pruning.through >= verdict_.pruned.through) verdict_.pruned = pruning;
    }
    settle({head_.sequence, key, last->visited});
    unsigned_.erase(unsigned_.begin(), last + 1);
    forgotten_.reset();
    return true;
  }

  // A daemon continues whatever chain it finds, so its checkpoints do not vouch for what the run
  // before it left unsigned.
  void end_run() {
    give_up_on_earlier();
    std::erase_if(unsigned_, [](const Unsigned& record) { return record.is_checkpoint; });
    if (unsigned_.empty() && !forgotten_) return;
    const RecordRange range{forgotten_ ? forgotten_->first : unsigned_.front().sequence,
                            unsigned_.empty() ? forgotten_->last : unsigned_.back().sequence};
    if (!verdict_.uncovered.empty() && verdict_.uncovered.back().last + 1 == range.first) {
      verdict_.uncovered.back().last = range.last;
    } else {
      verdict_.uncovered.push_back(range);
    }
    unsigned_.clear();
    forgotten_.reset();
  }

  const Series series_;
  const VerifyOptions& options_;
  const std::vector<Pkey> keys_;
  ChainVerdict verdict_;
  size_t problems_ = 0;
  std::string file_;
  uint64_t line_number_ = 0;
  ChainHead head_;
  std::deque<Unsigned> unsigned_;  // the records since the last one that a checkpoint covers,
  std::optional<RecordRange> forgotten_;               // but for these, which there was no room for
  std::deque<std::pair<uint64_t, Pruning>> prunings_;  // among them, by their count of visits
  uint64_t visited_ = 0;
  uint64_t settled_through_ = 0;
  Result<> settled_;
};

}  // namespace

std::string describe(const RecordRange& range) {
  if (range.first == range.last) return cat("record ", range.first);
  return cat("records ", range.first, " to ", range.last);
}

Result<ChainVerdict> verify_chain(Series series, const VerifyOptions& options) {
  std::vector<Pkey> keys;
  for (const std::string& der : options.public_keys) {
    const uint8_t* cursor = byte_data(der);
    keys.emplace_back(d2i_PUBKEY(nullptr, &cursor, static_cast<int64_t>(der.size())));
    if (!keys.back() || EVP_PKEY_is_a(keys.back().get(), "EC") != 1) {
      return Error{Category::kInvalidArgument, "INVALID_ARGUMENT",
                   "that is not an audit key, which is P-256; `pudica audit key` prints it"};
    }
  }
  Verifier verifier(series, options, std::move(keys));
  for (const std::string& path : options.paths) {
    if (!verifier.done()) PUDICA_TRY(verifier.read(path, &path == &options.paths.back()));
  }
  return verifier.finish();
}

}  // namespace pudica::audit
