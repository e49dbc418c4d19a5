#include "shared/audit/search.h"

#include <algorithm>

#include "shared/audit/spool.h"
#include "shared/base/text.h"

namespace pudica::audit {
namespace {

// Holds back the wanted records of one chain, until it is known whether a checkpoint covers them.
class Awaited {
 public:
  using Take = std::function<Result<>(const RecordView&, const Cover&)>;

  // The options for reading that chain. They point to this.
  VerifyOptions attach(VerifyOptions options, std::function<bool(const RecordView&)> wants,
                       Take take) {
    options.visit = [this, wants = std::move(wants)](const RecordView& record) {
      ++visited_;
      if (failure_.ok() && wants(record)) failure_ = waiting_.push(visited_, record.line());
    };
    options.settle = [this, take = std::move(take)](const Cover& cover) -> Result<> {
      PUDICA_TRY(failure_);
      while (const auto entry = PUDICA_TRY(waiting_.pop_up_to(cover.visited))) {
        PUDICA_TRY(take(RecordView(entry->line), cover));
      }
      return {};
    };
    return options;
  }

 private:
  Spool waiting_;
  uint64_t visited_ = 0;
  Result<> failure_;
};

// The wanted records of the history, which wait for their places in the log.
class Copies {
 public:
  explicit Copies(const Search& search) : search_(search) {}

  Result<ChainVerdict> read(std::vector<std::string> files) {
    VerifyOptions options = search_.options;
    options.paths = std::move(files);
    options.from = options.history_from;
    Awaited awaited;
    return verify_chain(Series::kHistory,
                        awaited.attach(options, std::bind_front(&Copies::wants, this),
                                       std::bind_front(&Copies::keep, this)));
  }

  // Hands on those up to the log's record `sequence`, but for a copy of `original`.
  Result<> release(uint64_t sequence, const RecordView* original) {
    while (const auto entry = PUDICA_TRY(kept_.pop_up_to(sequence))) {
      Found found{entry->line.substr(entry->line.find('{')), Series::kHistory};
      const std::vector<std::string> cover =
          split(entry->line.substr(0, entry->line.find('{')), ' ');
      found.cover.checkpoint = parse_number(cover[0]).value_or(0);
      found.cover.key = parse_number(cover[1]).value_or(0);
      if (original == nullptr ||
          RecordView(found.line).body() != cat(original->body(), R"(,"log_seq":)", sequence)) {
        PUDICA_TRY(search_.take(found));
      }
    }
    return {};
  }

 private:
  // A batch's checkpoint signs the copies. Whether the originals were signed is told after them.
  bool wants(const RecordView& record) {
    const std::string_view event = record.text("event");
    const RecordRange range{record.number("first").value_or(0), record.number("last").value_or(0)};
    const std::optional<uint64_t> sequence = record.number("log_seq");
    if (event == "batch") {
      batch_ = range;
      doubted_.clear();
    }
    if (event == "unsigned") doubted_.push_back(range);
    if (event == "damage" && sequence == batch_.last) doubted_ = {batch_};
    return sequence && search_.wants(record);
  }

  Result<> keep(const RecordView& record, Cover cover) {
    const uint64_t sequence = record.number("log_seq").value_or(0);
    const std::string_view time = record.text("time");
    // A crash during pruning makes the daemon copy a file again.
    if (sequence <= last_sequence_ && time <= last_time_) return {};
    if (cover.checkpoint != 0) {
      last_sequence_ = sequence;
      last_time_ = time;
    }
    const auto holds = [&](const RecordRange& range) {
      return range.first <= sequence && sequence <= range.last;
    };
    if (std::ranges::any_of(doubted_, holds)) cover = {};
    return kept_.push(sequence, cat(cover.checkpoint, " ", cover.key, record.line()));
  }

  const Search& search_;
  Spool kept_;
  RecordRange batch_;
  std::vector<RecordRange> doubted_;
  uint64_t last_sequence_ = 0;  // of the last signed copy
  std::string last_time_;
};

}  // namespace

Result<Verdict> search_log(const Search& search) {
  const std::vector<std::string>& paths = search.options.paths;
  // Listed first: a file that is pruned meanwhile must be missed, not passed over.
  const std::vector<std::string> log = PUDICA_TRY(files_in_order(paths, Series::kLog));
  const std::vector<std::string> history = PUDICA_TRY(files_in_order(paths, Series::kHistory));
  Copies copies(search);
  const ChainVerdict of_history = PUDICA_TRY(copies.read(history));

  Verdict verdict{{.problems = of_history.problems}, of_history};
  if (!log.empty() || history.empty()) {
    const auto take = [&](const RecordView& record, const Cover& cover) -> Result<> {
      // A record that nothing signs must not stand in for its signed copy.
      PUDICA_TRY(copies.release(record.number("seq").value_or(0),
                                cover.checkpoint != 0 ? &record : nullptr));
      return search.take({record.line(), Series::kLog, cover});
    };
    Awaited awaited;
    verdict = PUDICA_TRY(verify_log(awaited.attach(search.options, search.wants, take), log));
  } else {
    add_recorded_damage(verdict, search.options.from);
  }
  PUDICA_TRY(copies.release(UINT64_MAX, nullptr));
  return verdict;
}

}  // namespace pudica::audit
