// The authenticated layer over a backend: what Store offers, and what custody needs besides.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <shared_mutex>
#include <string>
#include <vector>

#include "store/head_keeper.h"
#include "store/replication/liveness.h"
#include "store/store.h"
#include "store/tree/reader.h"

namespace pudica::store {

// A store as it was at one moment.
struct Snapshot {
  const Header& header;
  const Head& head;
  const Authenticator& authenticator;
  Reader& reader;
};

// Safe to call from any thread.
class Ledger {
 public:
  static Result<std::unique_ptr<Ledger>> open(HeadKeeper keeper, size_t cached_pages);

  // As in Store.
  [[nodiscard]] Summary summary() const;
  [[nodiscard]] Counters counters() const;
  [[nodiscard]] uint64_t count(Kind kind) const;
  void listen(Listener listener) { listeners_.push_back(std::move(listener)); }
  Result<std::optional<Row>> get(Kind kind, std::string_view name);
  Result<std::vector<Row>> list(Kind kind, std::string_view after, size_t limit);
  Result<> commit(std::span<const Change> changes, std::optional<uint64_t> caught_up = {});
  Result<uint64_t> catch_up();

  // For a shared backend: it, or null; catch_up() even during an outage; and how that has gone.
  [[nodiscard]] SharedBackend* shared() const { return keeper_.backend().shared(); }
  Result<uint64_t> follow();
  [[nodiscard]] const Liveness& contact() const { return contact_; }

  // Its bytes are empty until the store is initialised.
  [[nodiscard]] Header header() const;

  // Both leave the store unsealed. `holder` has the header's master key, and lasts until seal().
  Result<> initialize(const Header& header, MasterKeyHolder& holder);
  // A shared store's header may change at any time, so say there which master key `holder` has.
  Result<> unseal(MasterKeyHolder& holder, std::optional<pudica_master_info> held = {});
  void seal();
  // Seals without telling the listeners, which may be gone when the daemon stops.
  bool release();

  // Changes the slots. `tagged_header` is the next revision, tagged by someone who opened a slot.
  Result<> change_header(const std::string& tagged_header);

  // Moves every row, and the header, to the master key in `next_master`, and at last has
  // `switch_master_key` make the holder follow. Reads go on meanwhile, and commits wait.
  Result<> rotate(const std::string& tagged_header, const std::string& next_master,
                  const std::function<Result<>()>& switch_master_key, const Progress& progress);

  // Gives `record` what was done to the store while no daemon ran, and then forgets it.
  Result<> drain_events(const std::function<Result<>(const Event&)>& record);

  // Runs `work` on a snapshot, beside reads and commits. No cached page is in it.
  Result<Findings> inspect(const std::function<Result<Findings>(const Snapshot&)>& work);

  // Checks every page and row, the head, the header and the anchor.
  Result<Findings> verify(const Progress& progress);

 private:
  // Holds `state_mutex_`, and brings `outlook_` up to date when it lets go.
  class StateLock;

  // What can be read without waiting for the disk.
  struct Outlook {
    Header header;
    uint64_t generation = 0;
    std::string stored_head;
    bool unsealed = false;
    std::map<Kind, uint64_t> counts;
    Counters counters;
  };

  Ledger(HeadKeeper keeper, size_t cached_pages);

  Result<Findings> read_snapshot(const std::function<Result<Findings>(const Snapshot&)>& work);
  Result<Findings> stage_rotation(const Snapshot& snapshot, const std::string& space,
                                  const std::string& next_master, const Progress& progress);
  void announce_reset() const;
  void announce_change(Kind kind, std::string_view name) const;
  Result<> commit_once(std::span<const Change> changes, std::optional<uint64_t> caught_up);
  Result<uint64_t> adopt_newest(Clock::time_point asked);

  // These need `state_mutex_`.
  Result<> become_unsealed(MasterKeyHolder& holder);
  Result<HeadKeeper::News> adopt(const SharedBackend::State& newest);
  Result<> check_unsealed() const;
  Result<> settle();
  Result<> publish(Head head, Header header, Writes writes);
  Result<> apply(std::span<const Change> changes);
  Result<Header> check_next_header(const std::string& tagged_header);
  [[nodiscard]] Authenticator authenticator() const;
  template <typename T>
  Result<T> count_damage(Result<T> result) {
    if (!result.ok() && result.error().category == Category::kDataLoss) ++counters_.damaged_reads;
    return result;
  }

  // In the order in which they are taken.
  std::shared_mutex epoch_mutex_;  // shared by snapshots, which a rotation would spoil
  std::mutex write_mutex_;
  std::mutex announce_mutex_;  // from adopting another node's head until the listeners know
  std::mutex state_mutex_;
  mutable std::mutex outlook_mutex_;

  HeadKeeper keeper_;
  PageCache cache_;
  MasterKeyHolder* holder_ = nullptr;  // null while sealed
  std::set<RowName> unanchored_;       // rows whose last change the anchor does not cover yet
  Counters counters_;
  Outlook outlook_;
  std::vector<Listener> listeners_;
  Liveness contact_;
  Clock::time_point last_asked_;  // for the state at which a shared backend reads
  uint64_t foreign_key_changes_ = 0;
};

class Ledger::StateLock {
 public:
  explicit StateLock(Ledger& ledger) : ledger_(ledger), lock_(ledger.state_mutex_) {}
  StateLock(const StateLock&) = delete;
  StateLock& operator=(const StateLock&) = delete;
  ~StateLock();

 private:
  Ledger& ledger_;
  std::lock_guard<std::mutex> lock_;
};

}  // namespace pudica::store
