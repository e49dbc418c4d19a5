#include "pkcs11/token/template.h"

#include <cstring>
#include <span>

#include "shared/base/text.h"

namespace pudica::pkcs11 {
namespace {

Error bad_size(CK_ATTRIBUTE_TYPE type) {
  return failure(CKR_ATTRIBUTE_VALUE_INVALID,
                 cat("attribute ", in_hex(type), " has the wrong size"));
}

}  // namespace

std::string encode_number(CK_ULONG number) { return std::string(as_view(&number, sizeof number)); }

Result<Template> parse_template(const CK_ATTRIBUTE* attributes, CK_ULONG count) {
  if (count > 0) PUDICA_TRY(require(attributes));
  Template parsed;
  for (const CK_ATTRIBUTE& attribute : std::span(attributes, count)) {
    const std::string_view value = PUDICA_TRY(bytes_at(attribute.pValue, attribute.ulValueLen));
    if (parsed.emplace(attribute.type, value).first->second != value) {
      return failure(CKR_TEMPLATE_INCONSISTENT,
                     cat("attribute ", in_hex(attribute.type), " has two values"));
    }
  }
  return parsed;
}

std::optional<std::string_view> bytes_in(const Template& attributes, CK_ATTRIBUTE_TYPE type) {
  const auto entry = attributes.find(type);
  return entry != attributes.end() ? std::optional(entry->second) : std::nullopt;
}

Result<std::string_view> required_bytes(const Template& attributes, CK_ATTRIBUTE_TYPE type) {
  if (const auto value = bytes_in(attributes, type)) return *value;
  return failure(CKR_TEMPLATE_INCOMPLETE, cat("attribute ", in_hex(type), " is missing"));
}

Result<CK_ULONG> required_number(const Template& attributes, CK_ATTRIBUTE_TYPE type) {
  const std::string_view value = PUDICA_TRY(required_bytes(attributes, type));
  CK_ULONG number = 0;
  if (value.size() != sizeof number) return bad_size(type);
  std::memcpy(&number, value.data(), sizeof number);
  return number;
}

Result<bool> flag_in(const Template& attributes, CK_ATTRIBUTE_TYPE type, bool fallback) {
  const auto value = bytes_in(attributes, type);
  if (!value) return fallback;
  if (value->size() != sizeof(CK_BBOOL)) return bad_size(type);
  return (*value)[0] != CK_FALSE;
}

}  // namespace pudica::pkcs11
