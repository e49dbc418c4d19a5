// The key store: versioned rows, authenticated by a Merkle tree whose root is anchored outside it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/record.h"
#include "shared/base/result.h"
#include "store/core/options.h"
#include "store/core/row.h"

namespace pudica::store {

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
};

// Totals since the store was opened.
struct Counters {
  uint64_t commits = 0;
  uint64_t damaged_reads = 0;  // rows and pages that failed verification
  uint64_t anchor_failures = 0;
  uint64_t page_loads = 0;
  uint64_t cached_pages = 0;
};

// Told after each commit, before it returns, with no lock of the store held. Must not throw.
struct Listener {
  std::function<void(Kind, std::string_view name)> changed;
  std::function<void()> reset;  // sealed, unsealed or rotated: forget every cached row
};

// Safe to call from any thread. Rows need an unsealed store (UNAVAILABLE otherwise), and every
// call for them may run the engine and wait for the disk: cache what signing needs.
class Store {
 public:
  // Takes the store for this process alone, and refuses one that is in use, of a newer format or
  // older than its anchor. A new store opens uninitialised.
  static Result<std::unique_ptr<Store>> open(const Options& options);
  ~Store();

  [[nodiscard]] Summary summary() const;
  [[nodiscard]] Counters counters() const;
  [[nodiscard]] uint64_t count(Kind kind) const;  // 0 while sealed

  // Call it before other threads use the store.
  void listen(Listener listener);

  // nullopt is a proof that there is no such row. DATA_LOSS concerns this row alone.
  Result<std::optional<Row>> get(Kind kind, std::string_view name);

  // Up to `limit` rows whose names follow `after`, in byte order. Fewer means that there are no
  // more.
  Result<std::vector<Row>> list(Kind kind, std::string_view after, size_t limit);

  // Makes all of the changes, durably, or none. ABORTED if a version is not the expected one or a
  // sealed record is from before a rotation: read again and retry.
  // With `caught_up`, also ABORTED if another node has changed a key since catch_up() returned
  // that.
  Result<> commit(std::span<const Change> changes, std::optional<uint64_t> caught_up = {});

  // Whether other nodes write to this store too. If not, the next three have nothing to do.
  [[nodiscard]] bool is_shared() const { return follower_ != nullptr; }
  // Tells the listeners all that the other nodes have done. A thread does so too, within a second.
  Result<uint64_t> catch_up();
  // Fails once this node has been out of touch for too long to sign with what it has cached.
  [[nodiscard]] Result<> check_liveness() const;
  [[nodiscard]] double seconds_since_sync() const;

  // Unsealing, slots, rotation, verification and backups: see ledger.h.
  class Ledger& ledger() {
    return *ledger_;
  }

 private:
  Store(std::unique_ptr<class Ledger> ledger, const Options& options);

  std::unique_ptr<class Ledger> ledger_;
  std::unique_ptr<class Follower> follower_;
  uint32_t cutoff_seconds_;
};

}  // namespace pudica::store
