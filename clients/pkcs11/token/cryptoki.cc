#include "pkcs11/token/cryptoki.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "shared/base/text.h"

namespace pudica::pkcs11 {
namespace {

struct Reason {
  std::string_view name;
  CK_RV value;
};

// The module's own errors have the name of their return value as their reason.
#define PUDICA_OWN(value) (Reason{#value, value})
constexpr std::array kReasons = {
    PUDICA_OWN(CKR_ACTION_PROHIBITED),
    PUDICA_OWN(CKR_ARGUMENTS_BAD),
    PUDICA_OWN(CKR_ATTRIBUTE_READ_ONLY),
    PUDICA_OWN(CKR_ATTRIBUTE_SENSITIVE),
    PUDICA_OWN(CKR_ATTRIBUTE_TYPE_INVALID),
    PUDICA_OWN(CKR_ATTRIBUTE_VALUE_INVALID),
    PUDICA_OWN(CKR_BUFFER_TOO_SMALL),
    PUDICA_OWN(CKR_CURVE_NOT_SUPPORTED),
    PUDICA_OWN(CKR_DATA_INVALID),
    PUDICA_OWN(CKR_DATA_LEN_RANGE),
    PUDICA_OWN(CKR_DEVICE_MEMORY),
    PUDICA_OWN(CKR_ENCRYPTED_DATA_INVALID),
    PUDICA_OWN(CKR_ENCRYPTED_DATA_LEN_RANGE),
    PUDICA_OWN(CKR_FUNCTION_REJECTED),
    PUDICA_OWN(CKR_KEY_FUNCTION_NOT_PERMITTED),
    PUDICA_OWN(CKR_KEY_HANDLE_INVALID),
    PUDICA_OWN(CKR_KEY_SIZE_RANGE),
    PUDICA_OWN(CKR_KEY_TYPE_INCONSISTENT),
    PUDICA_OWN(CKR_MECHANISM_INVALID),
    PUDICA_OWN(CKR_MECHANISM_PARAM_INVALID),
    PUDICA_OWN(CKR_OBJECT_HANDLE_INVALID),
    PUDICA_OWN(CKR_OPERATION_ACTIVE),
    PUDICA_OWN(CKR_OPERATION_NOT_INITIALIZED),
    PUDICA_OWN(CKR_RANDOM_SEED_NOT_SUPPORTED),
    PUDICA_OWN(CKR_SESSION_HANDLE_INVALID),
    PUDICA_OWN(CKR_SESSION_PARALLEL_NOT_SUPPORTED),
    PUDICA_OWN(CKR_SESSION_READ_ONLY),
    PUDICA_OWN(CKR_SIGNATURE_INVALID),
    PUDICA_OWN(CKR_SIGNATURE_LEN_RANGE),
    PUDICA_OWN(CKR_SLOT_ID_INVALID),
    PUDICA_OWN(CKR_TEMPLATE_INCOMPLETE),
    PUDICA_OWN(CKR_TEMPLATE_INCONSISTENT),
    PUDICA_OWN(CKR_USER_ALREADY_LOGGED_IN),
    PUDICA_OWN(CKR_USER_NOT_LOGGED_IN),
    PUDICA_OWN(CKR_USER_TYPE_INVALID),
    Reason{"DECRYPTION_FAILED", CKR_ENCRYPTED_DATA_INVALID},
};
#undef PUDICA_OWN

}  // namespace

Error failure(CK_RV value, std::string message) {
  const auto* reason = std::ranges::find(kReasons, value, &Reason::value);
  return {Category::kInternal, reason != kReasons.end() ? std::string(reason->name) : cat(value),
          std::move(message)};
}

CK_RV return_value_of(const Error& error) {
  const auto* reason = std::ranges::find(kReasons, error.reason, &Reason::name);
  if (reason != kReasons.end()) return reason->value;
  // Not CKR_DEVICE_REMOVED or the like: after that, programs give up their sessions and handles.
  return error.category == Category::kResourceExhausted ? CKR_FUNCTION_FAILED : CKR_DEVICE_ERROR;
}

std::string in_hex(CK_ULONG constant) {
  std::array<char, 2 * sizeof constant> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), constant, 16).ptr);
}

Result<> require(const void* pointer) {
  if (pointer == nullptr) return failure(CKR_ARGUMENTS_BAD, "a pointer is null");
  return {};
}

Result<std::string_view> bytes_at(const void* data, CK_ULONG size) {
  if (size == 0) return std::string_view("");
  PUDICA_TRY(require(data));
  return as_view(data, size);
}

}  // namespace pudica::pkcs11
