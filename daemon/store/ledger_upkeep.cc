// The ledger's work on the store as a whole: headers, rotation and verification.
#include <cstring>

#include "shared/base/text.h"
#include "store/ledger.h"

namespace pudica::store {
namespace {

constexpr size_t kSnapshotPages = 16;

Error bad_header(std::string_view flaw) {
  return {Category::kInvalidArgument, "BAD_HEADER",
          cat("the new header ", flaw, "; use the `pudica` of the daemon's version")};
}

// The rows' next entries, in the same order.
Result<std::vector<std::string>> reseal_rows(std::span<CheckedRow> rows, MasterKeyHolder& holder,
                                             const std::string& next_master) {
  std::vector<StoredRow> stored;
  std::vector<std::string> records;
  for (CheckedRow& row : rows) {
    stored.push_back({row.binding, std::move(row.contents).value_or(Contents())});
    if (!stored.back().contents.sealed.empty()) records.push_back(stored.back().contents.sealed);
  }
  records = PUDICA_TRY(holder.reseal(records, next_master));

  std::vector<std::string> entries;
  auto record = records.begin();
  for (StoredRow& row : stored) {
    if (!row.contents.sealed.empty()) row.contents.sealed = std::move(*record++);
    entries.push_back(encode(row));
  }
  return entries;
}

}  // namespace

Result<Header> Ledger::check_next_header(const std::string& tagged_header) {
  PUDICA_TRY(settle());
  std::optional<Header> next = decode_header(without_tag(tagged_header));
  if (!next || next->store_id != keeper_.header().store_id) return bad_header("is malformed");
  if (next->revision != keeper_.header().revision + 1) {
    return Error{Category::kAborted, "CONFLICT", "the slots were changed meanwhile; try again"};
  }
  if (!PUDICA_TRY(authenticator().check(Domain::kHeader, tagged_header))) {
    return bad_header("is not from a holder of the master key");
  }
  return *std::move(next);
}

Result<> Ledger::change_header(const std::string& tagged_header) {
  PUDICA_TRY(catch_up());
  const std::lock_guard writing(write_mutex_);
  const StateLock lock(*this);
  Header next = PUDICA_TRY(check_next_header(tagged_header));
  if (std::memcmp(&next.master, &keeper_.header().master, sizeof next.master) != 0) {
    return bad_header("names another master key");
  }
  PUDICA_TRY(publish(keeper_.head(), std::move(next), {}));
  keeper_.backend().scrub();
  return settle();
}

Result<> Ledger::drain_events(const std::function<Result<>(const Event&)>& record) {
  std::vector<Event> events;
  {
    const StateLock lock(*this);
    PUDICA_TRY(check_unsealed());
    events = keeper_.head().events;
  }
  if (events.empty()) return {};
  for (const Event& event : events) PUDICA_TRY(record(event));

  const std::lock_guard writing(write_mutex_);
  const StateLock lock(*this);
  Head head = keeper_.head();
  head.events.clear();
  PUDICA_TRY(publish(std::move(head), keeper_.header(), {}));
  return settle();
}

Result<Findings> Ledger::read_snapshot(
    const std::function<Result<Findings>(const Snapshot&)>& work) {
  std::optional<StateLock> lock(std::in_place, *this);
  PUDICA_TRY(settle());
  const std::unique_ptr<View> view = PUDICA_TRY(keeper_.backend().snapshot());
  const Header header = keeper_.header();
  const Head head = keeper_.head();
  const Authenticator checker = authenticator();
  lock.reset();

  PageCache cache(kSnapshotPages);
  Reader reader(*view, cache, head, checker);
  Findings findings = PUDICA_TRY(work({header, head, checker, reader}));
  lock.emplace(*this);
  counters_.damaged_reads += findings.bad_rows;
  return findings;
}

Result<Findings> Ledger::inspect(const std::function<Result<Findings>(const Snapshot&)>& work) {
  PUDICA_TRY(catch_up());
  const std::shared_lock same_epoch(epoch_mutex_);
  return read_snapshot(work);
}

Result<Findings> Ledger::verify(const Progress& progress) {
  Findings findings = PUDICA_TRY(inspect([&](const Snapshot& snapshot) {
    return snapshot.reader.walk([](std::span<CheckedRow>) { return Result<>(); }, progress);
  }));
  const StateLock lock(*this);
  PUDICA_TRY(settle());
  if (!PUDICA_TRY(keeper_.is_undisturbed())) {
    ++counters_.damaged_reads;
    findings.problems.emplace_back("the store's head, header or anchor is missing or was changed");
  }
  return findings;
}

Result<Findings> Ledger::stage_rotation(const Snapshot& snapshot, const std::string& space,
                                        const std::string& next_master, const Progress& progress) {
  const auto stage = [&](std::span<CheckedRow> rows) -> Result<> {
    const StateLock lock(*this);
    PUDICA_TRY(check_unsealed());
    const Authenticator next(*holder_, snapshot.header.store_id, next_master);
    std::vector<std::string> entries = PUDICA_TRY(reseal_rows(rows, *holder_, next_master));
    entries = PUDICA_TRY(next.tag_each(Domain::kRow, std::move(entries)));
    Writes writes;
    for (size_t i = 0; i < rows.size(); ++i) {
      writes[row_entry(space, rows[i].binding.kind, rows[i].binding.name)] = std::move(entries[i]);
    }
    return keeper_.backend().stage(writes);
  };
  return snapshot.reader.walk(stage, progress);
}

Result<> Ledger::rotate(const std::string& tagged_header, const std::string& next_master,
                        const std::function<Result<>()>& switch_master_key,
                        const Progress& progress) {
  PUDICA_TRY(catch_up());
  std::unique_lock new_epoch(epoch_mutex_, std::try_to_lock);
  if (!new_epoch) {
    return Error{Category::kUnavailable, "STORE_BUSY",
                 "a backup or a verification is running; rotate when it has ended"};
  }
  std::unique_lock writing(write_mutex_);
  Head head;
  bool published = false;
  bool in_doubt = false;  // The staged rows may be the live ones, so they must stay.

  const auto work = [&]() -> Result<> {
    std::optional<StateLock> lock(std::in_place, *this);
    const Header header = PUDICA_TRY(check_next_header(tagged_header));
    if (next_master.size() != PUDICA_NEXT_MASTER_SIZE ||
        header.master.epoch != keeper_.header().master.epoch + 1 ||
        std::memcmp(&header.master, &next_master.at(sizeof(pudica_record_header)),
                    sizeof header.master) != 0) {
      return bad_header("does not name the next master key");
    }
    head = keeper_.head();
    head.row_space = keeper_.new_space();
    lock.reset();

    const Findings findings = PUDICA_TRY(read_snapshot([&](const Snapshot& snapshot) {
      return stage_rotation(snapshot, head.row_space, next_master, progress);
    }));
    if (findings.bad_rows > 0) {
      return Error{Category::kDataLoss, "STORE_DAMAGED",
                   cat("nothing was rotated, because ", findings.problems.at(0),
                       "; destroy what is damaged, or restore a backup, first")};
    }

    lock.emplace(*this);
    PUDICA_TRY(check_unsealed());
    if (keeper_.head().generation != head.generation) return head_moved();
    const Authenticator next(*holder_, header.store_id, next_master);
    Writes handover = PUDICA_TRY(keeper_.hand_over(header, authenticator()));
    if (Result<> put = keeper_.publish(head, header, std::move(handover), next); !put.ok()) {
      in_doubt = put.error().reason != "HEAD_MOVED";
      return put;
    }
    published = true;
    ++counters_.commits;
    // The registers follow the database even if the anchor cannot yet; settle() tries it again.
    (void)keeper_.anchor_head(next);
    if (Result<> switched = switch_master_key(); !switched.ok()) {
      holder_ = nullptr;
      return switched;
    }
    return settle();
  };
  Result<> result = work();

  if (published) {
    writing.unlock();
    new_epoch.unlock();
    announce_reset();
    writing.lock();
  }
  const StateLock lock(*this);
  if (published) {
    keeper_.sweep();
  } else if (!in_doubt) {
    keeper_.discard(head);
  }
  return result;
}

}  // namespace pudica::store
