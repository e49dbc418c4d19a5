// What callers may do with the store as a whole. Each pass over it goes in the audit log.
#pragma once

#include <functional>
#include <string_view>

#include "keys/catalog.h"
#include "policy/call_recorder.h"
#include "policy/quotas.h"
#include "shared/base/progress.h"
#include "store/store.h"
#include "store/tree/reader.h"

namespace pudica::policy {

// Safe to call from any thread; all but check_open() wait for the store.
class StoreManager {
 public:
  using Findings = store::Findings;
  using Sink = std::function<Result<>(std::string_view)>;

  StoreManager(store::Store& store, keys::Catalog& catalog, Quotas& quotas,
               observe::AuditLog& audit)
      : store_(store), catalog_(catalog), quotas_(quotas), audit_(audit) {}

  // Fails while the store is sealed, or this node is cut off from it.
  [[nodiscard]] Result<> check_open() const;

  Result<Findings> verify(Attempt& attempt, const Progress& progress);
  // The backup counts only if this succeeds, so the caller withholds its last piece until then.
  Result<Findings> back_up(Attempt& attempt, const Sink& sink, const Progress& progress);

 private:
  Result<Findings> audited(const Attempt& attempt, Findings findings);

  store::Store& store_;
  keys::Catalog& catalog_;
  Quotas& quotas_;
  observe::AuditLog& audit_;
};

}  // namespace pudica::policy
