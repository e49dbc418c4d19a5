// Names within a caller's grants, for callers that cannot know those: PKCS#11 has no key IDs.
#pragma once

#include <string>
#include <string_view>

#include "keys/catalog.h"
#include "policy/caller.h"

namespace pudica::policy {

// A key ID that is free, that the caller may manage, and that is as near to `wish` as that allows.
// Neither this nor certificate_owner() guesses among several ranges for what is to be stored.
Result<std::string> free_key_id(keys::Catalog& catalog, const Caller& caller, std::string_view wish,
                                bool for_session);

// Whether free_key_id() made it up for a session key.
bool is_session_key_id(std::string_view id);

// For a certificate that names no owner. It is the same every time.
Result<std::string> certificate_owner(const Caller& caller, const std::string& label);

}  // namespace pudica::policy
