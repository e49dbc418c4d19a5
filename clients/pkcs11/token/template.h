// The attributes that a caller passes in.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "pkcs11/token/cryptoki.h"

namespace pudica::pkcs11 {

// A caller's attributes. The values stay in the caller's memory, so no secret is copied.
using Template = std::map<CK_ATTRIBUTE_TYPE, std::string_view>;

std::string encode_number(CK_ULONG number);

Result<Template> parse_template(const CK_ATTRIBUTE* attributes, CK_ULONG count);
std::optional<std::string_view> bytes_in(const Template& attributes, CK_ATTRIBUTE_TYPE type);
Result<std::string_view> required_bytes(const Template& attributes, CK_ATTRIBUTE_TYPE type);
Result<CK_ULONG> required_number(const Template& attributes, CK_ATTRIBUTE_TYPE type);
Result<bool> flag_in(const Template& attributes, CK_ATTRIBUTE_TYPE type, bool fallback);

}  // namespace pudica::pkcs11
