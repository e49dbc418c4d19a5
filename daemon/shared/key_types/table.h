// The key types, and the ways to find one. What has no row here is an error.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shared/key_types/key_type.h"

namespace pudica {

std::span<const KeyType> key_types();
std::vector<std::string> key_type_names();

Result<const KeyType*> key_type_named(std::string_view name);

// Each is null if there is no such type. The types of RSA share their OID and parameters, and the
// first stands for them all.
const KeyType* key_type_of_record(std::string_view record);
const KeyType* key_type_of_identifier(std::string_view oid, std::string_view parameters);

// For a SubjectPublicKeyInfo in DER, and likewise.
Result<const KeyType*> key_type_of_public_key(std::string_view key_info);

// It does not authenticate the record: the engine does that at each use.
Result<PublicKey> public_key_of_record(std::string_view record);

// The UNSUPPORTED_KEY for a key whose `aspect`, "algorithm" or "curve", is `name`.
Error not_offered(std::string_view aspect, std::string_view name);

// Refuses, as UNSUPPORTED_KEY or INCONSISTENT_KEY, whatever is not a sound key that the engine
// takes. `library` may be null.
Result<PlainRecord> to_record(const EVP_PKEY* key, OSSL_LIB_CTX* library);

// Makes a key of the named type with OpenSSL, in this process's memory.
Result<Pkey> generate_key(std::string_view type_name);

}  // namespace pudica
