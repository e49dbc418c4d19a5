#include "store/store.h"

#include "store/ledger.h"

namespace pudica::store {

Result<std::unique_ptr<Store>> Store::open(const Options& options) {
  HeadKeeper keeper(PUDICA_TRY(open_backend(options)), make_anchor(options));
  std::unique_ptr<Ledger> ledger =
      PUDICA_TRY(Ledger::open(std::move(keeper), options.cached_pages));
  return std::unique_ptr<Store>(new Store(std::move(ledger)));
}

Store::Store(std::unique_ptr<Ledger> ledger) : ledger_(std::move(ledger)) {}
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

Result<> Store::commit(std::span<const Change> changes) { return ledger_->commit(changes); }

}  // namespace pudica::store
