// The key store: versioned rows, authenticated by a Merkle tree whose root is anchored outside it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/record.h"
#include "shared/base/deadline.h"
#include "shared/base/result.h"
#include "store/core/options.h"
#include "store/core/row.h"
#include "store/listeners.h"
#include "store/replication/replicator.h"
#include "store/tree/reader.h"

namespace pudica::store {

struct Rotation;

// What can be read while the store is sealed. It is authenticated only once `unsealed` is true.
struct Summary {
  bool initialized = false;
  bool unsealed = false;
  std::string store_id;  // 16 random bytes
  uint64_t generation = 0;
  pudica_master_info master{};
  std::string import_key;         // the sealed record, for PUDICA_UNWRAP
  std::string import_public_key;  // its SubjectPublicKeyInfo, as DER
  std::string anchor;             // "file" or "tpm"
  std::string root;               // of a shared store that is unsealed: see Options
  std::string page_space;         // It outlasts a rotation, but not a restore.
};

// Totals since the store was opened.
struct Counters {
  uint64_t commits = 0;
  uint64_t damaged_reads = 0;  // rows and pages that failed verification
  uint64_t anchor_failures = 0;
  uint64_t page_loads = 0;
  uint64_t cached_pages = 0;
};

// A store as it was at one moment.
struct Snapshot {
  const Header& header;
  const Head& head;
  const Authenticator& authenticator;
  Reader& reader;
};

// Safe to call from any thread. Rows need an unsealed store (UNAVAILABLE otherwise), and every
// call for them may run the engine and wait for the disk: cache what signing needs.
class Store {
 public:
  using OnSnapshot = std::function<Result<Findings>(const Snapshot&)>;

  // Takes the store for this process alone, and refuses one that is in use, of a newer format or
  // older than its anchor. A new store opens uninitialised.
  static Result<std::unique_ptr<Store>> open(const Options& options);
  // The same, with these in place of the backend and the anchor that the options name.
  static Result<std::unique_ptr<Store>> open(const Options& options,
                                             std::unique_ptr<Backend> backend,
                                             std::unique_ptr<Anchor> anchor);

  // These four never wait for the disk.
  [[nodiscard]] Summary summary() const;
  [[nodiscard]] Counters counters() const;
  [[nodiscard]] uint64_t count(Kind kind) const;  // 0 while sealed
  [[nodiscard]] Header header() const;  // Its bytes are empty until the store is initialised.

  [[nodiscard]] DiskSpace disk_space() const { return current_->backend().disk_space(); }

  // Call it before other threads use the store.
  void listen(Listener listener) { listeners_.add(std::move(listener)); }

  // Both leave the store unsealed. `holder` has the header's master key, and lasts until seal().
  Result<> initialize(const Header& header, MasterKeyHolder& holder);
  // A shared store's header may change at any time, so say there which master key `holder` has.
  Result<> unseal(MasterKeyHolder& holder, std::optional<pudica_master_info> held = {});
  void seal();
  // Seals without telling the listeners, which may be gone when the daemon stops.
  bool release();

  // nullopt is a proof that there is no such row. DATA_LOSS concerns this row alone.
  Result<std::optional<Row>> get(Kind kind, std::string_view name);

  // Up to `limit` rows whose names follow `after`, in byte order. Fewer means that there are no
  // more.
  Result<std::vector<Row>> list(Kind kind, std::string_view after, size_t limit);

  // Makes all of the changes, durably, or none. ABORTED if a version is not the expected one or a
  // sealed record is from before a rotation: read again and retry.
  // With `caught_up`, also ABORTED if another node has changed a key since catch_up() returned
  // that.
  Result<> commit(std::span<const Change> changes, std::optional<uint64_t> caught_up = {},
                  Room room = Room::kFree);

  // Changes the slots. `tagged_header` is the next revision, tagged by someone who opened a slot.
  Result<> change_header(const std::string& tagged_header);

  // Gives `record` what was done to the store while no daemon ran, and then forgets it.
  Result<> drain_events(const std::function<Result<>(const Event&)>& record);

  // Runs `work` on a snapshot, beside reads and commits. No cached page is in it.
  Result<Findings> inspect(const OnSnapshot& work);

  // Checks every page and row, the head, the header and the anchor.
  Result<Findings> verify(const Progress& progress);

  // Moves every row, and the header, to the master key in `next_master`, and at last has
  // `switch_master_key` make the holder follow. Reads go on meanwhile, and commits wait.
  Result<> rotate(const std::string& tagged_header, const std::string& next_master,
                  const std::function<Result<>()>& switch_master_key, const Progress& progress);

  // Whether other nodes write to this store too. If not, the next three have nothing to do.
  [[nodiscard]] bool is_shared() const { return replicator_ != nullptr; }
  // Tells the listeners all that the other nodes have done. A thread does so too, within a second.
  Result<uint64_t> catch_up();
  // Fails once this node has been cut off for too long to sign with what it has cached.
  [[nodiscard]] Result<> check_liveness() const;
  [[nodiscard]] double seconds_since_sync() const;

 private:
  // Holds `state_mutex_`, and brings `status_` up to date when it lets go.
  class StateLock;

  // A copy of what can be read without waiting for the disk.
  struct Status {
    Header header;
    uint64_t generation = 0;
    std::string stored_head;
    std::string page_space;
    bool unsealed = false;
    std::map<Kind, uint64_t> counts;
    Counters counters;
  };

  explicit Store(size_t cached_pages) : cache_(cached_pages) {}

  Result<> commit_once(std::span<const Change> changes, std::optional<uint64_t> caught_up,
                       Room room);
  Result<Findings> read_snapshot(const OnSnapshot& work);
  Result<> apply_update(const Replicator::Update& update);

  // These need `write_mutex_`.
  Result<> stage_rotation(Rotation& rotation, const std::string& tagged_header,
                          const Progress& progress);
  Result<> publish_rotation(Rotation& rotation, const std::function<Result<>()>& switch_master_key);

  // These need `state_mutex_`.
  Result<> become_unsealed(MasterKeyHolder& holder);
  Result<> check_unsealed() const;
  Result<> ensure_anchored();
  Result<> publish(Head head, Header header, Writes writes, Room room);
  // For a shared store that answers again, and has not taken the head of a failed commit.
  void retry_voiding();
  [[nodiscard]] Authenticator authenticator() const;
  template <typename T>
  Result<T> count_damage(Result<T> result) {
    if (!result.ok() && result.error().category == Category::kDataLoss) ++counters_.damaged_reads;
    return result;
  }

  // In the order in which they are taken.
  std::shared_mutex epoch_mutex_;  // shared by snapshots, which a rotation would spoil
  std::mutex write_mutex_;
  std::mutex notify_mutex_;  // from taking another node's head until the listeners know
  std::mutex state_mutex_;
  mutable std::mutex status_mutex_;

  std::unique_ptr<AnchoredHead> current_;
  PageCache cache_;
  MasterKeyHolder* holder_ = nullptr;  // null while sealed
  std::set<RowName> unanchored_;       // rows whose last change the anchor does not cover yet
  Clock::time_point next_voiding_;
  Counters counters_;
  Status status_;
  Listeners listeners_;
  // Null unless the store is shared. Last, because its thread uses the rest.
  std::unique_ptr<Replicator> replicator_;
};

}  // namespace pudica::store
