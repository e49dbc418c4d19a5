// The standard's declarations, and its return values as Errors.
#pragma once

// NSS's copy of the OASIS headers is the one in Debian 12 that has version 3.0. Nothing of NSS is
// linked.
#include <nss/pkcs11.h>

#include <string>

#include "shared/base/result.h"

// Of version 3.0, but missing from that copy.
#ifndef CKA_UNIQUE_ID
#define CKA_UNIQUE_ID 0x00000004UL
#endif
#ifndef CKF_EC_CURVENAME
#define CKF_EC_CURVENAME 0x04000000UL
#endif

namespace pudica::pkcs11 {

// An error that reaches the caller as `value`, and the debug log with `message`.
Error failure(CK_RV value, std::string message);

// The return value for a failure(), or for an error of the daemon or of the way to it.
CK_RV return_value_of(const Error& error);

// "0x103", as the standard lists attributes and mechanisms.
std::string in_hex(CK_ULONG constant);

// Fails as CKR_ARGUMENTS_BAD if `pointer` is null.
Result<> require(const void* pointer);

// A caller's bytes. The pointer may be null only if there are none.
Result<std::string_view> bytes_at(const void* data, CK_ULONG size);

}  // namespace pudica::pkcs11
