#include "store/store.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "shared/base/log.h"
#include "shared/base/text.h"
#include "store/anchors/local_head.h"
#include "store/backends/open_backend.h"
#include "store/next_header.h"
#include "store/replication/conflict_backoff.h"
#include "store/rotation.h"
#include "store/transaction.h"

namespace pudica::store {
namespace {

constexpr size_t kSnapshotPages = 16;

Result<Root> trusted_root(const Options& options) {
  if (options.root.empty()) return Root();
  std::optional<Root> root = parse_root(options.root);
  if (root && !options.etcd.empty()) return *std::move(root);
  return Error{Category::kInvalidArgument, "BAD_CONFIG",
               "`root` is for a store in etcd; copy it whole from `pudica status` on a node"};
}

Row to_row(CheckedRow row) {
  const bool damaged = !row.contents;
  return {std::move(row.binding.name), row.binding.version,
          std::move(row.contents).value_or(Contents()), damaged};
}

}  // namespace

class Store::StateLock {
 public:
  explicit StateLock(Store& store) : store_(store), lock_(store.state_mutex_) {}
  StateLock(const StateLock&) = delete;
  StateLock& operator=(const StateLock&) = delete;

  ~StateLock() {
    const AnchoredHead& current = *store_.current_;
    const std::lock_guard lock(store_.status_mutex_);
    Status& status = store_.status_;
    if (status.header.bytes != current.header().bytes) status.header = current.header();
    status.generation = current.head().generation;
    status.stored_head = current.stored_head();
    status.page_space = current.head().page_space;
    status.unsealed = store_.holder_ != nullptr;
    status.counts = current.head().counts;
    status.counters = store_.counters_;
    status.counters.page_loads = store_.cache_.misses();
    status.counters.cached_pages = store_.cache_.size();
  }

 private:
  Store& store_;
  std::lock_guard<std::mutex> lock_;
};

Result<std::unique_ptr<Store>> Store::open(const Options& options) {
  std::unique_ptr<Backend> backend = PUDICA_TRY(open_backend(options));
  return open(options, std::move(backend), make_anchor(options));
}

Result<std::unique_ptr<Store>> Store::open(const Options& options, std::unique_ptr<Backend> backend,
                                           std::unique_ptr<Anchor> anchor) {
  const Root root = PUDICA_TRY(trusted_root(options));
  std::unique_ptr<Store> store(new Store(options.cached_pages));
  if (backend->shared() == nullptr) {
    store->current_ = std::make_unique<LocalHead>(std::move(backend), std::move(anchor));
  } else {
    auto head = std::make_unique<ReplicatedHead>(std::move(backend), std::move(anchor), root);
    store->replicator_ =
        std::make_unique<Replicator>(*head, std::bind_front(&Store::apply_update, store.get()),
                                     std::chrono::seconds(options.cutoff_seconds));
    store->current_ = std::move(head);
  }
  {
    const StateLock lock(*store);
    PUDICA_TRY(store->current_->load());
    PUDICA_TRY(store->current_->check_freshness());
  }
  if (store->is_shared()) store->replicator_->start();
  return store;
}

Summary Store::summary() const {
  const std::lock_guard lock(status_mutex_);
  const Header& header = status_.header;
  return {.initialized = !header.bytes.empty(),
          .unsealed = status_.unsealed,
          .store_id = header.store_id,
          .generation = status_.generation,
          .master = header.master,
          .import_key = header.import_key,
          .import_public_key = header.import_public_key,
          .anchor = current_->anchor().kind(),
          .root = is_shared() && status_.unsealed
                      ? to_text(root_of(status_.generation, status_.stored_head, header))
                      : "",
          .page_space = status_.page_space};
}

Counters Store::counters() const {
  const std::lock_guard lock(status_mutex_);
  return status_.counters;
}

uint64_t Store::count(Kind kind) const {
  const std::lock_guard lock(status_mutex_);
  const auto found = status_.counts.find(kind);
  return status_.unsealed && found != status_.counts.end() ? found->second : 0;
}

Header Store::header() const {
  const std::lock_guard lock(status_mutex_);
  return status_.header;
}

Result<> Store::initialize(const Header& header, MasterKeyHolder& holder) {
  PUDICA_TRY(catch_up());
  {
    const std::lock_guard writing(write_mutex_);
    const StateLock lock(*this);
    if (!current_->is_blank()) {
      return Error{Category::kAlreadyExists, "ALREADY_INITIALIZED",
                   "the store is initialised already; run `pudica unseal`"};
    }
    const Authenticator first(holder, header.store_id);
    PUDICA_TRY(current_->reserve_anchor(header.store_id, first));
    const Head head{.page_space = current_->new_space(), .row_space = current_->new_space()};
    PUDICA_TRY(current_->publish(head, header, {}, first));
    PUDICA_TRY(become_unsealed(holder));
  }
  listeners_.notify_reset();
  return {};
}

Result<> Store::unseal(MasterKeyHolder& holder, std::optional<pudica_master_info> held) {
  PUDICA_TRY(catch_up());
  {
    const std::lock_guard writing(write_mutex_);
    const StateLock lock(*this);
    if (holder_ != nullptr) return {};
    if (held && std::memcmp(&*held, &current_->header().master, sizeof *held) != 0) {
      return conflict("the master key changed");
    }
    // A head that was known to be anchored is the newest, whatever the disk has come to say.
    if (current_->is_anchored() && !PUDICA_TRY(current_->is_unchanged())) {
      return Error{Category::kDataLoss, "STORE_DAMAGED",
                   "the store or its anchor changed while pudicad ran; restart it to check them"};
    }
    PUDICA_TRY(current_->authenticate(Authenticator(holder, current_->header().store_id)));
    PUDICA_TRY(become_unsealed(holder));
  }
  listeners_.notify_reset();
  return {};
}

Result<> Store::become_unsealed(MasterKeyHolder& holder) {
  if (Result<> anchored = current_->anchor_head(Authenticator(holder, current_->header().store_id));
      !anchored.ok()) {
    ++counters_.anchor_failures;
    return anchored;
  }
  holder_ = &holder;
  unanchored_.clear();
  current_->sweep();
  return {};
}

void Store::seal() {
  if (release()) listeners_.notify_reset();
}

bool Store::release() {
  const std::lock_guard notifying(notify_mutex_);
  const StateLock lock(*this);
  return std::exchange(holder_, nullptr) != nullptr;
}

Authenticator Store::authenticator() const { return {*holder_, current_->header().store_id}; }

Result<> Store::check_unsealed() const {
  if (holder_ != nullptr) return {};
  return Error{Category::kUnavailable, "SEALED",
               current_->is_blank() ? "the store is not initialised; run `pudica init`"
                                    : "the daemon is sealed; run `pudica unseal`"};
}

Result<> Store::ensure_anchored() {
  PUDICA_TRY(check_unsealed());
  if (current_->is_anchored()) return {};
  if (Result<> anchored = current_->anchor_head(authenticator()); !anchored.ok()) {
    ++counters_.anchor_failures;
    return Error{Category::kUnavailable, "ANCHOR_FAILED",
                 cat("the last change is not anchored, and may or may not hold: ",
                     anchored.error().message)};
  }
  unanchored_.clear();
  return {};
}

Result<> Store::publish(Head head, Header header, Writes writes, Room room) {
  PUDICA_TRY(ensure_anchored());
  PUDICA_TRY(current_->void_stray_head(authenticator()));
  current_->backend().allow(room);
  const Result<> published =
      current_->publish(std::move(head), std::move(header), std::move(writes), authenticator());
  current_->backend().allow(Room::kFree);
  if (!published.ok()) return current_->retract(published.error(), authenticator());
  ++counters_.commits;
  return {};
}

Result<std::optional<Row>> Store::get(Kind kind, std::string_view name) {
  PUDICA_TRY(catch_up());
  const StateLock lock(*this);
  // A caller who saw an unanchored change could take it for done.
  PUDICA_TRY(unanchored_.contains({kind, std::string(name)}) ? ensure_anchored()
                                                             : check_unsealed());
  const Authenticator checker = authenticator();
  Reader reader(current_->backend(), cache_, current_->head(), checker);
  std::optional<CheckedRow> row = PUDICA_TRY(count_damage(reader.get(kind, name)));
  if (!row) return std::nullopt;
  if (!row->contents) return count_damage<std::optional<Row>>(damaged_row(kind, name));
  return to_row(*std::move(row));
}

Result<std::vector<Row>> Store::list(Kind kind, std::string_view after, size_t limit) {
  PUDICA_TRY(catch_up());
  const StateLock lock(*this);
  PUDICA_TRY(ensure_anchored());
  const Authenticator checker = authenticator();
  Reader reader(current_->backend(), cache_, current_->head(), checker);
  std::vector<CheckedRow> checked = PUDICA_TRY(count_damage(reader.list(kind, after, limit)));
  std::vector<Row> rows;
  for (CheckedRow& row : checked) {
    if (!row.contents) ++counters_.damaged_reads;
    rows.push_back(to_row(std::move(row)));
  }
  return rows;
}

Result<> Store::commit(std::span<const Change> changes, std::optional<uint64_t> caught_up,
                       Room room) {
  PUDICA_TRY(check_limits(changes));
  for (ConflictBackoff backoff;;) {
    PUDICA_TRY(catch_up());
    Result<> result = commit_once(changes, caught_up, room);
    if (result.ok() || result.error().reason != "HEAD_MOVED") return result;
    PUDICA_TRY(backoff.wait());
  }
}

Result<> Store::commit_once(std::span<const Change> changes, std::optional<uint64_t> caught_up,
                            Room room) {
  Result<> anchored;
  {
    const std::lock_guard writing(write_mutex_);
    const StateLock lock(*this);
    PUDICA_TRY(ensure_anchored());
    if (changes.empty()) return {};
    if (caught_up && *caught_up != (is_shared() ? replicator_->remote_key_changes() : 0)) {
      return conflict("a key was changed");
    }
    Transaction next =
        PUDICA_TRY(count_damage(build_transaction(changes, *current_, cache_, authenticator())));
    PUDICA_TRY(count_damage(
        publish(std::move(next.head), current_->header(), std::move(next.writes), room)));
    for (const Change& change : changes) unanchored_.emplace(change.kind, change.name);
    anchored = ensure_anchored();
    const auto removes_key = [](const Change& one) { return is_key(one.kind) && !one.contents; };
    if (std::ranges::any_of(changes, removes_key)) current_->backend().scrub();
  }
  for (const Change& change : changes) listeners_.notify_change(change.kind, change.name);
  return anchored;
}

Result<> Store::change_header(const std::string& tagged_header) {
  PUDICA_TRY(catch_up());
  const std::lock_guard writing(write_mutex_);
  const StateLock lock(*this);
  PUDICA_TRY(ensure_anchored());
  Header next = PUDICA_TRY(check_next_header(tagged_header, current_->header(), authenticator()));
  PUDICA_TRY(check_same_master_key(next, current_->header()));
  // A slot must be removable on a full disk, and all of them together are small.
  PUDICA_TRY(publish(current_->head(), std::move(next), {}, Room::kReserve));
  current_->backend().scrub();
  return ensure_anchored();
}

Result<> Store::drain_events(const std::function<Result<>(const Event&)>& record) {
  std::vector<Event> events;
  {
    const StateLock lock(*this);
    PUDICA_TRY(check_unsealed());
    events = current_->head().events;
  }
  if (events.empty()) return {};
  for (const Event& event : events) PUDICA_TRY(record(event));

  const std::lock_guard writing(write_mutex_);
  const StateLock lock(*this);
  Head head = current_->head();
  head.events.clear();
  PUDICA_TRY(publish(std::move(head), current_->header(), {}, Room::kReserve));
  return ensure_anchored();
}

Result<Findings> Store::read_snapshot(const OnSnapshot& work) {
  std::optional<StateLock> lock(std::in_place, *this);
  PUDICA_TRY(ensure_anchored());
  const std::unique_ptr<View> view = PUDICA_TRY(current_->backend().snapshot());
  const Header header = current_->header();
  const Head head = current_->head();
  const Authenticator checker = authenticator();
  lock.reset();

  PageCache cache(kSnapshotPages);
  Reader reader(*view, cache, head, checker);
  Findings findings = PUDICA_TRY(work({header, head, checker, reader}));
  lock.emplace(*this);
  counters_.damaged_reads += findings.bad_rows;
  return findings;
}

Result<Findings> Store::inspect(const OnSnapshot& work) {
  PUDICA_TRY(catch_up());
  const std::shared_lock same_epoch(epoch_mutex_);
  return read_snapshot(work);
}

Result<Findings> Store::verify(const Progress& progress) {
  Findings findings = PUDICA_TRY(inspect([&](const Snapshot& snapshot) {
    return snapshot.reader.walk([](std::span<CheckedRow>) { return Result<>(); }, progress);
  }));
  const StateLock lock(*this);
  PUDICA_TRY(ensure_anchored());
  if (!PUDICA_TRY(current_->is_unchanged())) {
    ++counters_.damaged_reads;
    findings.problems.emplace_back("the store's head, header or anchor is missing or was changed");
  }
  return findings;
}

Result<> Store::rotate(const std::string& tagged_header, const std::string& next_master,
                       const std::function<Result<>()>& switch_master_key,
                       const Progress& progress) {
  PUDICA_TRY(catch_up());
  std::unique_lock new_epoch(epoch_mutex_, std::try_to_lock);
  if (!new_epoch) {
    return Error{Category::kUnavailable, "STORE_BUSY",
                 "a backup or a verification is running; rotate when it has ended"};
  }
  std::unique_lock writing(write_mutex_);
  Rotation rotation{.next_master = next_master};
  Result<> result = stage_rotation(rotation, tagged_header, progress);
  if (result.ok()) result = publish_rotation(rotation, switch_master_key);

  if (rotation.published) {
    writing.unlock();
    new_epoch.unlock();
    listeners_.notify_reset();
    writing.lock();
  }
  const StateLock lock(*this);
  if (rotation.published) {
    current_->sweep();
  } else if (!rotation.outcome_unknown) {
    current_->discard(rotation.head);
  }
  return result;
}

Result<> Store::stage_rotation(Rotation& rotation, const std::string& tagged_header,
                               const Progress& progress) {
  {
    const StateLock lock(*this);
    PUDICA_TRY(ensure_anchored());
    PUDICA_TRY(current_->void_stray_head(authenticator()));
    rotation.header =
        PUDICA_TRY(check_next_header(tagged_header, current_->header(), authenticator()));
    PUDICA_TRY(check_next_master_key(rotation.header, current_->header(), rotation.next_master));
    rotation.head = current_->head();
    rotation.head.row_space = current_->new_space();
  }
  const auto stage = [&](std::span<CheckedRow> rows) -> Result<> {
    const StateLock lock(*this);
    PUDICA_TRY(check_unsealed());
    const Writes writes = PUDICA_TRY(rotation.reseal(rows, *holder_));
    return current_->backend().stage(writes);
  };
  const Findings findings = PUDICA_TRY(read_snapshot(
      [&](const Snapshot& snapshot) { return snapshot.reader.walk(stage, progress); }));
  if (findings.bad_rows == 0) return {};
  return Error{Category::kDataLoss, "STORE_DAMAGED",
               cat("nothing was rotated, because ", findings.problems.at(0),
                   "; destroy what is damaged, or restore a backup, first")};
}

Result<> Store::publish_rotation(Rotation& rotation,
                                 const std::function<Result<>()>& switch_master_key) {
  const StateLock lock(*this);
  PUDICA_TRY(check_unsealed());
  if (current_->head().generation != rotation.head.generation) return head_moved();
  const Authenticator next = rotation.next_authenticator(*holder_);
  Writes handover = PUDICA_TRY(current_->hand_over(rotation.header, authenticator()));
  if (Result<> put = current_->publish(rotation.head, rotation.header, std::move(handover), next);
      !put.ok()) {
    Error failure = current_->retract(put.error(), authenticator());
    rotation.outcome_unknown = failure.reason != "HEAD_MOVED" &&
                               !(current_->stray_head().empty() && current_->is_anchored());
    return failure;
  }
  rotation.published = true;
  ++counters_.commits;
  // The registers follow the database even if the anchor cannot yet; it is tried again below.
  (void)current_->anchor_head(next);
  if (Result<> switched = switch_master_key(); !switched.ok()) {
    holder_ = nullptr;
    return switched;
  }
  return ensure_anchored();
}

Result<uint64_t> Store::catch_up() { return is_shared() ? replicator_->catch_up() : 0; }

Result<> Store::check_liveness() const {
  return is_shared() ? replicator_->liveness().check() : Result<>();
}

double Store::seconds_since_sync() const {
  return is_shared() ? to_seconds(replicator_->liveness().since_sync()) : 0;
}

void Store::retry_voiding() {
  if (holder_ == nullptr || current_->stray_head().empty() || Clock::now() < next_voiding_) return;
  if (current_->void_stray_head(authenticator()).ok()) return;
  next_voiding_ = Clock::now() + std::chrono::seconds(1);
}

// A sealed store takes what it finds on trust, and checks it when it is unsealed.
Result<> Store::apply_update(const Replicator::Update& update) {
  const std::lock_guard notifying(notify_mutex_);
  std::optional<RemoteChanges> changes;
  {
    const StateLock lock(*this);
    std::optional<Authenticator> checker;
    if (holder_ != nullptr) checker = authenticator();
    changes = PUDICA_TRY(count_damage(update(checker ? &*checker : nullptr)));
    if (!changes) {
      retry_voiding();
      return {};
    }
    if (changes->replaced) {
      log_warning("another node rotated the master key or restored a backup");
      holder_ = nullptr;
    } else if (const Result<> anchored = ensure_anchored(); !anchored.ok()) {
      log_warning(anchored.error().message);
    }
  }
  if (changes->replaced) listeners_.notify_reset();
  for (const auto& [kind, name] : changes->rows) listeners_.notify_change(kind, name);
  return {};
}

}  // namespace pudica::store
