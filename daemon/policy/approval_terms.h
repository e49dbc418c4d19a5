// What a request for an approval may ask for.
#pragma once

#include <string>

#include "keys/approval.h"
#include "policy/guarded_keys.h"

namespace pudica::policy {

// Fills in the terms that were left out. Fails unless the rules call for such an approval, and
// their approvers could grant it.
Result<> settle_terms(keys::Approval& approval, const Cover& cover);

// For the audit log.
std::string terms_in_words(const keys::ApprovalTerms& terms);

}  // namespace pudica::policy
