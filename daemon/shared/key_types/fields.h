// Moves numbers between OpenSSL's keys and the fields of a record, for every algorithm.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "shared/key_types/key_type.h"

namespace pudica {

Error unsupported_key(std::string_view message);
Error inconsistent_key(std::string_view flaw);

// Null if the key has no such number.
Bignum number_in(const EVP_PKEY* key, const char* name);

PlainRecord empty_record(const KeyType& type);
Result<> put_field(const BIGNUM* number, uint8_t* field, size_t size);

// The two numbers of a public part, big-endian.
std::pair<std::string, std::string> public_numbers(std::string_view public_part);

// The SubjectPublicKeyInfo around a key's own encoding, and the element that it begins with.
std::string key_info(const KeyType& type, std::string_view key);
std::string algorithm_identifier(const KeyType& type);

}  // namespace pudica
