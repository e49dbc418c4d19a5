#include "pkcs11/token/manager.h"

#include <algorithm>

#include "pkcs11/rpc/log.h"
#include "pkcs11/token/certificate.h"
#include "pkcs11/token/certificate_objects.h"
#include "pkcs11/token/new_keys.h"

namespace pudica::pkcs11 {
namespace {

// The attributes that the template would change. It fails unless all are among `changeable`.
Result<Template> differences(const Object& object, const Template& attributes,
                             std::initializer_list<CK_ATTRIBUTE_TYPE> changeable) {
  Template different;
  for (const auto& [type, value] : attributes) {
    if (!object.attribute(type)) {
      return failure(CKR_ATTRIBUTE_TYPE_INVALID, cat("there is no attribute ", in_hex(type)));
    }
    if (object.has(type, value)) continue;
    if (std::ranges::count(changeable, type) == 0) {
      return failure(CKR_ATTRIBUTE_READ_ONLY,
                     cat("attribute ", in_hex(type), " cannot be changed"));
    }
    different.emplace(type, value);
  }
  return different;
}

// Raw RSA both signs and decrypts, so it goes when either is taken away.
Result<> change_use(const Template& attributes, CK_ATTRIBUTE_TYPE type, std::vector<Use>& uses) {
  const Use use = type == CKA_SIGN ? Use::kSign : Use::kDecrypt;
  std::erase(uses, use);
  if (PUDICA_TRY(flag_in(attributes, type, false))) {
    uses.push_back(use);
  } else {
    std::erase(uses, Use::kRaw);
  }
  return {};
}

// A name that the two keys of a pair share changes for both.
Result<> change_key(const Change& change, const Object& object, const Template& different) {
  const KeyRecord& record = object.key->record;
  KeySettings settings{.names = names_in(different)};
  if (object.kind == Kind::kPublicKey && !record.public_key_names.empty()) {
    OptionalNames& own = settings.public_key_names.emplace(record.public_key_names);
    if (own.label && settings.names.label) own.label = std::exchange(settings.names.label, {});
    if (own.id && settings.names.id) own.id = std::exchange(settings.names.id, {});
  }
  for (const CK_ATTRIBUTE_TYPE type : {CKA_SIGN, CKA_DECRYPT}) {
    if (!different.contains(type)) continue;
    if (!settings.uses) settings.uses = record.uses;
    PUDICA_TRY(change_use(different, type, *settings.uses));
  }
  PUDICA_TRY(change.note(change.service.update(record, settings)));
  return {};
}

Result<CK_OBJECT_HANDLE> create_certificate(const Change& change, const Template& attributes) {
  const bool on_token = PUDICA_TRY(change.wants_token(attributes));
  const std::string der(PUDICA_TRY(required_bytes(attributes, CKA_VALUE)));
  if (!parse_certificate(der)) {
    return failure(CKR_ATTRIBUTE_VALUE_INVALID, "CKA_VALUE is no X.509 certificate in DER");
  }
  const OptionalNames names = new_names_in(attributes);
  if (on_token) return write_certificate(change, der, names);
  return change.catalog.add_session_object(change.session,
                                           Object::of_issuer(der).for_session(names));
}

Result<> destroy_on_token(const Change& change, const Object& object) {
  PUDICA_TRY(change.check_writable());
  if (object.is_certificate()) return destroy_certificate(change, object);
  if (object.kind == Kind::kPublicKey) {
    return failure(CKR_ACTION_PROHIBITED, "a public key goes when its private key is destroyed");
  }
  // The key is stopped first, which nothing may hinder.
  const SharedKey key = PUDICA_TRY(change.note(change.service.remove(object.key->record)));
  if (const Result<> left = leave_certificate(change, key); !left.ok()) {
    log_line(change.log, cat("the certificate of key ", quote(key->record.id),
                             " has gone with it: ", left.error().message));
  }
  return {};
}

}  // namespace

Result<CK_OBJECT_HANDLE> create_object(const Change& change, const Template& attributes) {
  if (attributes.contains(CKA_UNIQUE_ID)) {
    return failure(CKR_ATTRIBUTE_READ_ONLY, "the token chooses CKA_UNIQUE_ID");
  }
  switch (PUDICA_TRY(required_number(attributes, CKA_CLASS))) {
    case CKO_PRIVATE_KEY:
      return import_private_key(change, attributes);
    case CKO_PUBLIC_KEY:
      return import_public_key(change, attributes);
    case CKO_CERTIFICATE:
      return create_certificate(change, attributes);
    default:
      return failure(CKR_ATTRIBUTE_VALUE_INVALID,
                     "the token holds key pairs and certificates only");
  }
}

Result<CK_OBJECT_HANDLE> copy_object(const Change& change, CK_OBJECT_HANDLE handle,
                                     const Template& attributes) {
  const Object original = PUDICA_TRY(change.catalog.get(handle));
  const bool on_token = PUDICA_TRY(change.wants_token(attributes, original.on_token));
  // A copy of a stored key would be free of its limits.
  const bool is_private = original.kind == Kind::kPrivateKey;
  if (!original.is_certificate() && (on_token ? original.on_token : is_private)) {
    return failure(
        CKR_ACTION_PROHIBITED,
        "a key is copied only from a session to the token, or a public one to a session");
  }
  PUDICA_TRY(differences(original, attributes, {CKA_TOKEN, CKA_LABEL, CKA_ID}));
  OptionalNames names = names_in(attributes);
  if (!on_token) {
    return change.catalog.add_session_object(change.session, original.for_session(names));
  }
  if (original.on_token) return copy_certificate(change, original, names);

  // The names that the daemon gave a session key are not for keeping.
  const KeyRecord unnamed = original.key ? original.key->record : KeyRecord();
  if (!names.label && original.label != unnamed.label) names.label = original.label;
  if (!names.id && original.id != unnamed.pkcs11_id) names.id = original.id;
  if (original.is_certificate()) return write_certificate(change, original.der, names);
  if (is_private) return store_private_key(change, *original.key, names);
  return store_public_key(change, original.key->record.public_key, names);
}

Result<> change_object(const Change& change, CK_OBJECT_HANDLE handle, const Template& attributes) {
  Object object = PUDICA_TRY(change.catalog.get(handle));
  if (!object.on_token) {
    const OptionalNames names =
        names_in(PUDICA_TRY(differences(object, attributes, {CKA_LABEL, CKA_ID})));
    object.label = names.label.value_or(object.label);
    object.id = names.id.value_or(object.id);
    change.catalog.handle_of(object);
    return {};
  }
  PUDICA_TRY(change.check_writable());
  if (object.key) {
    PUDICA_TRY(change.note(change.service.get(object.key->record)));
    object = PUDICA_TRY(change.catalog.get(handle));
  }
  const Template different =
      PUDICA_TRY(differences(object, attributes, {CKA_LABEL, CKA_ID, CKA_SIGN, CKA_DECRYPT}));
  // What is known of a stored certificate may be stale, so its names are sent in any case.
  if (object.kind == Kind::kCertificate && !names_in(attributes).empty()) {
    return rename_certificate(change, object, names_in(attributes));
  }
  if (different.empty()) return {};
  if (object.is_certificate()) return rename_certificate(change, object, names_in(different));
  return change_key(change, object, different);
}

Result<> destroy_object(const Change& change, CK_OBJECT_HANDLE handle) {
  // Programs destroy objects one by one, not knowing that some have gone with another.
  if (!change.catalog.is_orphan(handle)) {
    const Object object = PUDICA_TRY(change.catalog.get(handle));
    if (object.on_token) {
      PUDICA_TRY(destroy_on_token(change, object));
    } else if (object.kind == Kind::kPrivateKey) {
      PUDICA_TRY(explained(change.service.remove_session_key(object.key->record)));
    }
  }
  change.catalog.retire(handle);
  return {};
}

}  // namespace pudica::pkcs11
