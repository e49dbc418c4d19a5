// Keys that are generated, imported or copied. A private key is always made in the daemon, whether
// for the token or for a session.
#pragma once

#include "pkcs11/token/change.h"

namespace pudica::pkcs11 {

struct KeyPairHandles {
  CK_OBJECT_HANDLE public_key;
  CK_OBJECT_HANDLE private_key;
};

Result<KeyPairHandles> generate_key_pair(const Change& change, const CK_MECHANISM& given,
                                         const Template& public_template,
                                         const Template& private_template);

Result<CK_OBJECT_HANDLE> import_private_key(const Change& change, const Template& attributes);
Result<CK_OBJECT_HANDLE> import_public_key(const Change& change, const Template& attributes);

// Each puts a copy of a session's key on the token.
Result<CK_OBJECT_HANDLE> store_private_key(const Change& change, const Key& key,
                                           const OptionalNames& names);
Result<CK_OBJECT_HANDLE> store_public_key(const Change& change, std::string_view key_info,
                                          const OptionalNames& names);

}  // namespace pudica::pkcs11
