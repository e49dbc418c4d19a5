#include "policy/lookup.h"

#include "keys/checks.h"

namespace pudica::policy {

void note_name(Attempt& attempt, std::string_view name) { attempt.key = name.substr(0, 255); }

Result<> authorize_id(Attempt& attempt, Roles roles, std::string_view id) {
  note_name(attempt, id);
  PUDICA_TRY(keys::check_id(id));
  return attempt.caller->require(roles, id);
}

Result<keys::KeyPointer> look_up(keys::Catalog& catalog, Attempt& attempt, Roles roles,
                                 const keys::KeyRef& ref) {
  std::string id = ref.name;
  if (ref.by_label) {
    note_name(attempt, ref.name);
    PUDICA_TRY(keys::check_label(ref.name));
    id = PUDICA_TRY(catalog.id_for_label(ref.name));
    if (id.empty() || !attempt.caller->may(kAllRoles, id)) return keys::not_found(ref);
  }
  PUDICA_TRY(authorize_id(attempt, roles, id));
  keys::KeyPointer key = PUDICA_TRY(catalog.by_id(id));
  PUDICA_TRY(keys::check_match(key.get(), ref));
  attempt.concerns(*key);
  return key;
}

}  // namespace pudica::policy
