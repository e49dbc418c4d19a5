// The ledger's life: opening, sealing and unsealing. Rows are in ledger_rows.cc, and work on the
// whole store is in ledger_upkeep.cc.
#include "store/ledger.h"

#include <cstring>

#include "shared/base/text.h"

namespace pudica::store {

Ledger::StateLock::~StateLock() {
  const HeadKeeper& keeper = ledger_.keeper_;
  const std::lock_guard lock(ledger_.outlook_mutex_);
  Outlook& outlook = ledger_.outlook_;
  if (outlook.header.bytes != keeper.header().bytes) outlook.header = keeper.header();
  outlook.generation = keeper.head().generation;
  outlook.stored_head = keeper.stored_head();
  outlook.unsealed = ledger_.holder_ != nullptr;
  outlook.counts = keeper.head().counts;
  outlook.counters = ledger_.counters_;
  outlook.counters.page_loads = ledger_.cache_.misses();
  outlook.counters.cached_pages = ledger_.cache_.size();
}

Ledger::Ledger(HeadKeeper keeper, size_t cached_pages)
    : keeper_(std::move(keeper)), cache_(cached_pages) {}

Result<std::unique_ptr<Ledger>> Ledger::open(HeadKeeper keeper, size_t cached_pages) {
  std::unique_ptr<Ledger> ledger(new Ledger(std::move(keeper), cached_pages));
  {
    const StateLock lock(*ledger);
    PUDICA_TRY(ledger->keeper_.load());
    PUDICA_TRY(ledger->keeper_.check_freshness());
  }
  return ledger;
}

Summary Ledger::summary() const {
  const std::lock_guard lock(outlook_mutex_);
  const Header& header = outlook_.header;
  return {.initialized = !header.bytes.empty(),
          .unsealed = outlook_.unsealed,
          .store_id = header.store_id,
          .generation = outlook_.generation,
          .master = header.master,
          .import_key = header.import_key,
          .import_public_key = header.import_public_key,
          .anchor = keeper_.anchor().kind(),
          .root = shared() != nullptr && outlook_.unsealed
                      ? to_text({outlook_.generation, sha256(outlook_.stored_head),
                                 check_value_of(header)})
                      : ""};
}

Counters Ledger::counters() const {
  const std::lock_guard lock(outlook_mutex_);
  return outlook_.counters;
}

uint64_t Ledger::count(Kind kind) const {
  const std::lock_guard lock(outlook_mutex_);
  const auto found = outlook_.counts.find(kind);
  return outlook_.unsealed && found != outlook_.counts.end() ? found->second : 0;
}

Header Ledger::header() const {
  const std::lock_guard lock(outlook_mutex_);
  return outlook_.header;
}

Result<> Ledger::initialize(const Header& header, MasterKeyHolder& holder) {
  PUDICA_TRY(catch_up());
  {
    const std::lock_guard writing(write_mutex_);
    const StateLock lock(*this);
    if (!keeper_.is_blank()) {
      return Error{Category::kAlreadyExists, "ALREADY_INITIALIZED",
                   "the store is initialised already; run `pudica unseal`"};
    }
    const Authenticator first(holder, header.store_id);
    PUDICA_TRY(keeper_.reserve_anchor(header.store_id, first));
    const Head head{.page_space = keeper_.new_space(), .row_space = keeper_.new_space()};
    PUDICA_TRY(keeper_.publish(head, header, {}, first));
    PUDICA_TRY(become_unsealed(holder));
  }
  announce_reset();
  return {};
}

Result<> Ledger::unseal(MasterKeyHolder& holder, std::optional<pudica_master_info> held) {
  PUDICA_TRY(catch_up());
  {
    const std::lock_guard writing(write_mutex_);
    const StateLock lock(*this);
    if (holder_ != nullptr) return {};
    if (held && std::memcmp(&*held, &keeper_.header().master, sizeof *held) != 0) {
      return Error{Category::kAborted, "CONFLICT", "the master key changed meanwhile; try again"};
    }
    // A head that was known to be anchored is the newest, whatever the disk has come to say.
    if (keeper_.is_anchored() && !PUDICA_TRY(keeper_.is_undisturbed())) {
      return Error{Category::kDataLoss, "STORE_DAMAGED",
                   "the store or its anchor changed while pudicad ran; restart it to check them"};
    }
    PUDICA_TRY(keeper_.authenticate(Authenticator(holder, keeper_.header().store_id)));
    PUDICA_TRY(become_unsealed(holder));
  }
  announce_reset();
  return {};
}

Result<> Ledger::become_unsealed(MasterKeyHolder& holder) {
  if (Result<> anchored = keeper_.anchor_head(Authenticator(holder, keeper_.header().store_id));
      !anchored.ok()) {
    ++counters_.anchor_failures;
    return anchored;
  }
  holder_ = &holder;
  unanchored_.clear();
  keeper_.sweep();
  return {};
}

void Ledger::seal() {
  if (release()) announce_reset();
}

bool Ledger::release() {
  const std::lock_guard announcing(announce_mutex_);
  const StateLock lock(*this);
  return std::exchange(holder_, nullptr) != nullptr;
}

void Ledger::announce_reset() const {
  for (const Listener& listener : listeners_) {
    if (listener.reset) listener.reset();
  }
}

void Ledger::announce_change(Kind kind, std::string_view name) const {
  for (const Listener& listener : listeners_) {
    if (listener.changed) listener.changed(kind, name);
  }
}

Authenticator Ledger::authenticator() const { return {*holder_, keeper_.header().store_id}; }

Result<> Ledger::check_unsealed() const {
  if (holder_ != nullptr) return {};
  return Error{Category::kUnavailable, "SEALED",
               keeper_.is_blank() ? "the store is not initialised; run `pudica init`"
                                  : "the daemon is sealed; run `pudica unseal`"};
}

// Anchors the head if that is still to do.
Result<> Ledger::settle() {
  PUDICA_TRY(check_unsealed());
  if (keeper_.is_anchored()) return {};
  if (Result<> anchored = keeper_.anchor_head(authenticator()); !anchored.ok()) {
    ++counters_.anchor_failures;
    return Error{Category::kUnavailable, "ANCHOR_FAILED",
                 cat("the last change is not anchored, and may or may not hold: ",
                     anchored.error().message)};
  }
  unanchored_.clear();
  return {};
}

Result<> Ledger::publish(Head head, Header header, Writes writes) {
  PUDICA_TRY(settle());
  PUDICA_TRY(
      keeper_.publish(std::move(head), std::move(header), std::move(writes), authenticator()));
  ++counters_.commits;
  return {};
}

}  // namespace pudica::store
