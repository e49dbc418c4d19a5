// Keeps a node up to date with its shared store: when asked, and on a thread of its own.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <thread>

#include "store/replication/liveness.h"
#include "store/replication/replicated_head.h"

namespace pudica::store {

// Safe to call from any thread, but for remote_key_changes().
class Replicator {
 public:
  // Moves the head on, if another node has. The authenticator is null while the store is sealed.
  using Update = std::function<Result<std::optional<RemoteChanges>>(const Authenticator*)>;
  // All that it needs of the store: to run an update under the lock that guards the head, and to
  // act on the changes that it returns.
  using ApplyUpdate = std::function<Result<>(const Update&)>;

  Replicator(ReplicatedHead& head, ApplyUpdate apply, std::chrono::seconds cutoff)
      : head_(head), backend_(head.shared_backend()), apply_(std::move(apply)), liveness_(cutoff) {}
  Replicator(const Replicator&) = delete;
  Replicator& operator=(const Replicator&) = delete;
  ~Replicator();

  // Starts the thread. Load the head first.
  void start();

  // Applies all that the other nodes have done, and returns remote_key_changes() as of then.
  Result<uint64_t> catch_up();
  // How many updates have changed a key. It needs the lock that guards the head.
  [[nodiscard]] uint64_t remote_key_changes() const { return remote_key_changes_; }
  [[nodiscard]] const Liveness& liveness() const { return liveness_; }

 private:
  Result<uint64_t> sync();
  Result<uint64_t> apply_newest(Clock::time_point asked);

  ReplicatedHead& head_;
  SharedBackend& backend_;
  const ApplyUpdate apply_;
  Liveness liveness_;
  // These two are used in updates alone, so the head's lock guards them.
  Clock::time_point last_asked_;  // for the state at which the backend reads
  uint64_t remote_key_changes_ = 0;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace pudica::store
