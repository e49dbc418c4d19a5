// Turns a commit's changes into what the backend must write.
#pragma once

#include <span>
#include <string_view>

#include "store/anchors/anchored_head.h"
#include "store/tree/page_cache.h"

namespace pudica::store {

// The next head, and the rows and pages that it leads to.
struct Transaction {
  Head head;
  Writes writes;
};

// Refuses too many changes, two of one row, and a name or contents of a wrong size.
Result<> check_limits(std::span<const Change> changes);

// Writes nothing. CONFLICT if a row has not the expected version, or a record is of another epoch.
Result<Transaction> build_transaction(std::span<const Change> changes, const AnchoredHead& current,
                                      PageCache& cache, const Authenticator& authenticator);

// "`what` meanwhile; try again".
Error conflict(std::string_view what);

}  // namespace pudica::store
