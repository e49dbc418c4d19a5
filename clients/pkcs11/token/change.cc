#include "pkcs11/token/change.h"

#include <set>

namespace pudica::pkcs11 {

Result<> Change::check_writable() const {
  if (!writable) return failure(CKR_SESSION_READ_ONLY, "open the session with CKF_RW_SESSION");
  return {};
}

Result<bool> Change::wants_token(const Template& attributes, bool fallback) const {
  const bool on_token = PUDICA_TRY(flag_in(attributes, CKA_TOKEN, fallback));
  if (on_token) PUDICA_TRY(check_writable());
  return on_token;
}

Result<SharedKey> Change::note(Result<KeyRecord> answer) const {
  return catalog.remember(PUDICA_TRY(explained(std::move(answer))));
}

Result<Catalog::Keys> Change::keys_near(const OptionalNames& names) const {
  std::vector<Template> searches;
  if (names.id) searches.push_back({{CKA_ID, *names.id}});
  if (names.label) searches.push_back({{CKA_LABEL, *names.label}});
  searches.emplace_back();
  Catalog::Keys keys;
  std::set<std::string> uids;
  for (const Template& wanted : searches) {
    for (const SharedKey& key : PUDICA_TRY(catalog.fetch_keys(wanted))) {
      if (uids.insert(key->record.uid).second) keys.push_back(key);
    }
  }
  return keys;
}

Error explain_change(const Error& error) {
  const std::string message = cat(error.reason, ": ", error.message);
  if (error.reason.starts_with("TOO_MANY_")) return failure(CKR_DEVICE_MEMORY, message);
  if (error.reason == "BAD_KEY_TYPE") {
    return failure(CKR_CURVE_NOT_SUPPORTED, cat("that curve needs a newer pudicad: ", message));
  }
  if (error.reason == "MODULE_OUTDATED") return failure(CKR_CURVE_NOT_SUPPORTED, message);
  switch (error.category) {
    case Category::kPermissionDenied:
      return failure(CKR_ACTION_PROHIBITED, message);
    case Category::kInvalidArgument:
    case Category::kAlreadyExists:
      return failure(CKR_ATTRIBUTE_VALUE_INVALID, message);
    case Category::kNotFound:
    case Category::kFailedPrecondition:
      return failure(CKR_OBJECT_HANDLE_INVALID, message);
    case Category::kUnimplemented:
      if (error.reason != name_of(error.category))
        return failure(CKR_TEMPLATE_INCONSISTENT, message);
      return failure(CKR_TEMPLATE_INCONSISTENT,
                     "session keys, certificates apart from a chain, and other names than the "
                     "key's need a newer pudicad");
    default:
      return error;
  }
}

bool is_prohibited(const Error& error) { return return_value_of(error) == CKR_ACTION_PROHIBITED; }

OptionalNames names_in(const Template& attributes) {
  return {std::optional<std::string>(bytes_in(attributes, CKA_LABEL)),
          std::optional<std::string>(bytes_in(attributes, CKA_ID))};
}

OptionalNames new_names_in(const Template& attributes) {
  OptionalNames names = names_in(attributes);
  if (names.label == "") names.label.reset();
  if (names.id == "") names.id.reset();
  return names;
}

}  // namespace pudica::pkcs11
