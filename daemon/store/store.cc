#include "store/store.h"

#include "store/follower.h"
#include "store/ledger.h"

namespace pudica::store {

Result<std::unique_ptr<Store>> Store::open(const Options& options) {
  HeadKeeper keeper(PUDICA_TRY(open_backend(options)), make_anchor(options));
  if (!options.root.empty()) {
    std::optional<Root> root = parse_root(options.root);
    if (!root || options.etcd.empty()) {
      return Error{Category::kInvalidArgument, "BAD_CONFIG",
                   "`root` is for a store in etcd; copy it whole from `pudica status` on a node"};
    }
    keeper.trust(*std::move(root));
  }
  std::unique_ptr<Ledger> ledger =
      PUDICA_TRY(Ledger::open(std::move(keeper), options.cached_pages));
  return std::unique_ptr<Store>(new Store(std::move(ledger), options));
}

Store::Store(std::unique_ptr<Ledger> ledger, const Options& options)
    : ledger_(std::move(ledger)), cutoff_seconds_(options.cutoff_seconds) {
  if (ledger_->shared() != nullptr) follower_ = std::make_unique<Follower>(*ledger_);
}

Store::~Store() = default;

Summary Store::summary() const { return ledger_->summary(); }
Counters Store::counters() const { return ledger_->counters(); }
uint64_t Store::count(Kind kind) const { return ledger_->count(kind); }
void Store::listen(Listener listener) { ledger_->listen(std::move(listener)); }

Result<std::optional<Row>> Store::get(Kind kind, std::string_view name) {
  return ledger_->get(kind, name);
}

Result<std::vector<Row>> Store::list(Kind kind, std::string_view after, size_t limit) {
  return ledger_->list(kind, after, limit);
}

Result<> Store::commit(std::span<const Change> changes, std::optional<uint64_t> caught_up) {
  return ledger_->commit(changes, caught_up);
}

Result<uint64_t> Store::catch_up() { return ledger_->catch_up(); }

Result<> Store::check_liveness() const {
  return is_shared() ? ledger_->contact().check(std::chrono::seconds(cutoff_seconds_)) : Result<>();
}

double Store::seconds_since_sync() const {
  return is_shared() ? to_seconds(ledger_->contact().silence()) : 0;
}

}  // namespace pudica::store
