// The checks on a header that is to replace the store's.
#pragma once

#include <string>

#include "store/core/authenticator.h"
#include "store/core/formats.h"

namespace pudica::store {

Result<> check_next_revision(const Header& next, const Header& current);

// The header in `tagged`, if it is the revision after `current` and a holder of the master key has
// tagged it. One of the next two checks must follow.
Result<Header> check_next_header(const std::string& tagged, const Header& current,
                                 const Authenticator& authenticator);

// For a change of slots.
Result<> check_same_master_key(const Header& next, const Header& current);

// For a rotation: `next` has the next epoch, and names the master key in the record `next_master`.
Result<> check_next_master_key(const Header& next, const Header& current,
                               std::string_view next_master);

}  // namespace pudica::store
