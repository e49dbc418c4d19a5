#include "store/replication/replicator.h"

#include <algorithm>

namespace pudica::store {
namespace {

// A watch can fail in silence, so the head is read this often in any case.
constexpr std::chrono::milliseconds kHeartbeat{500};

bool changes_a_key(const RemoteChanges& changes) {
  return changes.replaced || std::ranges::any_of(changes.rows, is_key, &RowName::first);
}

}  // namespace

Replicator::~Replicator() {
  thread_.request_stop();
  backend_.shut_down();
}

void Replicator::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); backend_.wait_for_change(kHeartbeat)) {
      static_cast<void>(sync());  // Liveness logs and remembers the failures.
    }
  });
}

Result<uint64_t> Replicator::catch_up() {
  // Callers do not queue up behind a backend that is known to be away; the thread tries for them.
  if (const std::optional<Error> away = liveness_.outage()) return *away;
  return sync();
}

Result<uint64_t> Replicator::sync() {
  const Clock::time_point asked = Clock::now();
  Result<uint64_t> synced = apply_newest(asked);
  liveness_.record(asked, synced.ok() ? nullptr : &synced.error());
  return synced;
}

Result<uint64_t> Replicator::apply_newest(Clock::time_point asked) {
  SharedBackend::State newest = PUDICA_TRY(backend_.newest());
  uint64_t key_changes = 0;
  const auto update = [&](const Authenticator* checker) -> Result<std::optional<RemoteChanges>> {
    if (newest.head != head_.stored_head()) {
      // That answer may be older than a commit that has come since.
      asked = Clock::now();
      newest = PUDICA_TRY(backend_.newest());
    }
    std::optional<RemoteChanges> changes;
    if (newest.head != head_.stored_head()) {
      changes = PUDICA_TRY(head_.fast_forward(newest, checker));
      if (changes && changes_a_key(*changes)) ++remote_key_changes_;
    } else if (asked > last_asked_) {
      backend_.read_at(newest.revision);
    }
    last_asked_ = std::max(last_asked_, asked);
    key_changes = remote_key_changes_;
    return changes;
  };
  PUDICA_TRY(apply_(update));
  return key_changes;
}

}  // namespace pudica::store
