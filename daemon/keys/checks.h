// What a key's names and settings must satisfy.
#pragma once

#include <string_view>

#include "keys/key.h"

namespace pudica::keys {

inline constexpr size_t kMaxPkcs11IdSize = 128;

Result<> check_id(std::string_view id);
Result<> check_label(std::string_view label);
Result<> check_pkcs11_names(const Pkcs11Names& names);
Result<> check_certificate(std::string_view der);
Result<> check_request_id(std::string_view request_id);
Result<> check_not_deleted(const Key& key);

// These two check what they can without the key, so that a bad request costs no key generation.
Result<> check_edit(const Edit& edit);
Result<> check_new_key(const NewKey& request);

// Applies an edit that has passed check_edit, if it suits this key.
Result<> apply(const Edit& edit, Key& key);

}  // namespace pudica::keys
