// Names within a caller's grants, for callers that cannot know those: PKCS#11 has no key IDs.
#pragma once

#include <string>
#include <string_view>

#include "keys/catalog.h"
#include "policy/caller.h"

namespace pudica::policy {

// A key ID that is free, that the caller may manage, and that is as near to `wish` as that allows.
Result<std::string> free_key_id(keys::Catalog& catalog, const Caller& caller, std::string_view wish,
                                bool for_session);

// Whether it has the form that free_key_id() gives a session key.
bool is_session_key_id(std::string_view id);

// For a certificate that names no owner. It is the same every time.
std::string certificate_owner(const Caller& caller, const std::string& label);

}  // namespace pudica::policy
