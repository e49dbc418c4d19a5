#include "keys/recovered.h"

#include "keys/checks.h"
#include "keys/import_rules.h"
#include "keys/pkcs11_names.h"
#include "pudica/v1/stored_key.pb.h"
#include "shared/base/text.h"
#include "signer/errors.h"

namespace pudica::keys {
namespace {

// The texts are the envelope's writer's, and must leave room in the record for the daemon's.
std::string describe_source(const v1::stored::Recovered& from) {
  constexpr size_t kIdentifierSize = 16;
  return cat("backup=", quote(from.backup_name()),
             " backup_store=", to_hex(from.store_id().substr(0, kIdentifierSize)),
             " backup_time=", format_time(from.backup_time()),
             " backup_generation=", from.generation(), " opened_with=", quote(from.opened_with()),
             " earlier_id=", from.id(), " earlier_uid=", from.key().uid());
}

}  // namespace

Result<Terms> terms_of_recovery(const store::Row& row, std::string id, const BackupSource& source) {
  v1::stored::Recovered from;
  if (!from.mutable_key()->ParseFromString(row.contents.value)) return engine_error(PUDICA_BAD_KEY);
  from.mutable_key()->clear_request_id();
  from.set_id(row.name);
  from.set_store_id(source.store_id);
  from.set_backup_time(source.create_time);
  from.set_generation(source.generation);
  from.set_backup_name(source.name);
  from.set_opened_with(source.opened_with);
  const v1::stored::Key& key = from.key();
  return Terms{std::move(id), key.allowed_operations(), key.rate(), key.burst(), key.in_flight(),
               key.daily(),   from.SerializeAsString()};
}

Result<> apply_recovery(NewKey& request) {
  v1::stored::Recovered from;
  if (!from.ParseFromString(request.arrival.recovery) || !check_id(from.id()).ok() ||
      from_hex(from.key().uid()).value_or("").size() != 16) {
    return engine_error(PUDICA_BAD_ENVELOPE);
  }
  if (request.session) {
    return Error{Category::kInvalidArgument, "ENVELOPE_TERMS",
                 "a recovered key cannot be a session key; import it into the store"};
  }
  const v1::stored::Key& old = from.key();
  request.recovery = {from.id(), old.disabled() || old.destroy_time() != 0, describe_source(from)};

  Edit& settings = request.settings;
  Edit names;
  take_pkcs11_names(old, names);
  if (!settings.label) settings.label = old.label() == from.id() ? request.id : old.label();
  if (!settings.pkcs11_id) settings.pkcs11_id = old.pkcs11_id();
  if (!settings.pkcs11_label) settings.pkcs11_label = names.pkcs11_label;
  if (!settings.public_key_names) settings.public_key_names = names.public_key_names;
  if (!settings.certificate_names) settings.certificate_names = names.certificate_names;
  if (const auto& chain = old.certificate_chain(); !settings.chain && !chain.empty()) {
    settings.chain.emplace(chain.begin(), chain.end());
  }
  return {};
}

Result<> claim_recovery(store::Store& store, Catalog& catalog, const Recovery& recovery, Key& key,
                        const MayTake& may_take_key, std::vector<store::Change>& changes) {
  const std::string name = "recovered/" + fingerprint_of(key.public_key);
  const store::Row last = PUDICA_TRY(store.get(store::Kind::kSetting, name)).value_or(store::Row());
  for (const std::string& id : {recovery.id, last.contents.value}) {
    if (id.empty() || id == key.id) continue;
    if (!may_take_key(id)) {
      return Error{Category::kPermissionDenied, "ACCESS_DENIED",
                   "this key has had another ID; recovering it under a new one needs the roles "
                   "manage and admin over that ID"};
    }
    const KeyPointer holder = PUDICA_TRY(catalog.by_id(id));
    if (holder && holder->public_key.der == key.public_key.der) {
      return Error{Category::kAlreadyExists, "KEY_EXISTS",
                   cat("the store still has this key, as ", quote(id), "; use that one")};
    }
    PUDICA_TRY(tighten_recovered(store, recovery, id, key));
  }
  changes.push_back({store::Kind::kSetting, name, last.version, store::Contents{key.id}});
  key.disabled = recovery.disabled;
  if (key.disabled) key.state = State::kDisabled;
  return tighten_recovered(store, recovery, key.id, key);
}

}  // namespace pudica::keys
