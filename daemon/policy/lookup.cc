#include "policy/lookup.h"

#include "keys/checks.h"
#include "shared/base/text.h"

namespace pudica::policy {
namespace {

// The label and its key are two reads, so the label can move between them.
Result<keys::KeyPointer> holder_of(keys::Catalog& catalog, Attempt& attempt, Roles roles,
                                   const std::string& label) {
  constexpr int kTries = 8;
  note_name(attempt, label);
  PUDICA_TRY(keys::check_label(label));
  for (int tries = 0; tries < kTries; ++tries) {
    const std::string id = PUDICA_TRY(catalog.id_for_label(label));
    if (id.empty() || !attempt.caller->may(kAllRoles, id)) break;
    PUDICA_TRY(authorize_id(attempt, roles, id));
    keys::KeyPointer key = PUDICA_TRY(catalog.by_id(id));
    if (key && key->label == label) return key;
    catalog.forget(store::Kind::kLabel, label);
    catalog.forget(store::Kind::kKey, id);
  }
  return keys::KeyPointer();
}

}  // namespace

void note_name(Attempt& attempt, std::string_view name) { attempt.key = name.substr(0, 255); }

Result<> authorize_id(Attempt& attempt, Roles roles, std::string_view id) {
  note_name(attempt, id);
  PUDICA_TRY(keys::check_id(id));
  return attempt.caller->require(roles, id);
}

Result<keys::KeyPointer> look_up(keys::Catalog& catalog, Attempt& attempt, Roles roles,
                                 const keys::KeyRef& ref) {
  keys::KeyPointer key;
  if (ref.by_label) {
    key = PUDICA_TRY(holder_of(catalog, attempt, roles, ref.name));
  } else {
    PUDICA_TRY(authorize_id(attempt, roles, ref.name));
    key = PUDICA_TRY(catalog.by_id(ref.name));
  }
  PUDICA_TRY(keys::check_match(key.get(), ref));
  attempt.concerns(*key);
  return key;
}

Result<keys::KeyPointer> look_up_for_use(keys::Catalog& catalog, Attempt& attempt,
                                         const keys::KeyRef& ref) {
  keys::KeyPointer key = PUDICA_TRY(look_up(catalog, attempt, kUse, ref));
  if (!key->session_of) return key;
  // Its maker did not choose its ID, which may lie in another team's grants as well.
  if (*key->session_of != attempt.caller->name()) {
    return Error{Category::kPermissionDenied, "ACCESS_DENIED",
                 cat("key ", quote(key->id), " is a session key, which only its maker may use")};
  }
  catalog.session_keys().note_use(key->id, attempt.connection);
  if (!key->stored_as) return key;
  attempt.key_uid.clear();
  return look_up(catalog, attempt, kUse, *key->stored_as);
}

keys::MayTake managed_by(const Caller& caller) {
  return [&caller](std::string_view id) { return caller.may(kManage, id); };
}

Error bad_page_token() {
  return {Category::kInvalidArgument, "BAD_PARAMETERS",
          "that is no page token; pass the last page's next_page_token"};
}

}  // namespace pudica::policy
