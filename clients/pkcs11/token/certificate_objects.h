// Certificates on the token. To a program each is an object of its own. In the daemon, a key's own
// lives in the key's chain and any other apart from keys, and chains are kept in step with them.
#pragma once

#include "pkcs11/token/change.h"

namespace pudica::pkcs11 {

Result<CK_OBJECT_HANDLE> write_certificate(const Change& change, const std::string& der,
                                           const OptionalNames& names);

// These three take a certificate that is on the token.
Result<CK_OBJECT_HANDLE> copy_certificate(const Change& change, const Object& original,
                                          const OptionalNames& names);
Result<> rename_certificate(const Change& change, const Object& object, const OptionalNames& names);
Result<> destroy_certificate(const Change& change, const Object& object);

// For a key that has just come: a certificate that was written before it begins its chain.
Result<> take_waiting_certificate(const Change& change, const SharedKey& key);

// For a key that has just been destroyed: a certificate that a program wrote stays.
Result<> leave_certificate(const Change& change, const SharedKey& key);

}  // namespace pudica::pkcs11
