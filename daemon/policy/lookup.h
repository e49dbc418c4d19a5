// The one way from a caller's name for a key to the key. What lies outside the caller's grants
// gets the same answer whether or not it exists.
#pragma once

#include "keys/catalog.h"
#include "policy/call_recorder.h"

namespace pudica::policy {

// Notes in the attempt what was asked for, cut to a length that is safe to log.
void note_name(Attempt& attempt, std::string_view name);

// Checks the ID's form, and that the caller has one of `roles` over it.
Result<> authorize_id(Attempt& attempt, Roles roles, std::string_view id);

// The key, if the caller has one of `roles` over it. Never null. It may wait for the store.
Result<keys::KeyPointer> look_up(keys::Catalog& catalog, Attempt& attempt, Roles roles,
                                 const keys::KeyRef& ref);

// The key whose state, operations and quotas govern a use of `ref`: see Key::stored_as.
Result<keys::KeyPointer> look_up_for_use(keys::Catalog& catalog, Attempt& attempt,
                                         const keys::KeyRef& ref);

// Good for as long as `caller` is.
keys::MayTake managed_by(const Caller& caller);

Error bad_page_token();

}  // namespace pudica::policy
