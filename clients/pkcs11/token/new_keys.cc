#include "pkcs11/token/new_keys.h"

#include <algorithm>

#include "pkcs11/rpc/log.h"
#include "pkcs11/token/certificate_objects.h"
#include "pkcs11/token/table.h"

namespace pudica::pkcs11 {
namespace {

struct NewKey {
  KeySettings settings;
  bool on_token = true;
  // Tools ask for both signing and decryption unless told otherwise.
  bool may_only_sign = false;
};

// Tools ask for wrapping and derivation by default. Those wishes are passed over, and read back as
// false; a wish for less protection, or for a limit that nothing would enforce, is refused.
Result<NewKey> new_key_in(const Template& attributes, const KeyAlgorithm& algorithm,
                          bool on_token) {
  if (PUDICA_TRY(flag_in(attributes, CKA_EXTRACTABLE, false)) ||
      !PUDICA_TRY(flag_in(attributes, CKA_SENSITIVE, true))) {
    return failure(CKR_ATTRIBUTE_VALUE_INVALID, "private keys are sensitive and not extractable");
  }
  if (PUDICA_TRY(flag_in(attributes, CKA_ALWAYS_AUTHENTICATE, false)) ||
      !bytes_in(attributes, CKA_ALLOWED_MECHANISMS).value_or("").empty()) {
    return failure(CKR_ATTRIBUTE_VALUE_INVALID,
                   "CKA_ALWAYS_AUTHENTICATE and CKA_ALLOWED_MECHANISMS cannot be set");
  }
  std::vector<Use> uses;
  if (PUDICA_TRY(flag_in(attributes, CKA_SIGN, true))) uses.push_back(Use::kSign);
  if (algorithm.shared.decrypts && PUDICA_TRY(flag_in(attributes, CKA_DECRYPT, false))) {
    uses.push_back(Use::kDecrypt);
  }
  if (uses.empty()) {
    return failure(CKR_TEMPLATE_INCONSISTENT, "the key could neither sign nor decrypt");
  }
  return NewKey{.settings = {.names = new_names_in(attributes), .uses = uses},
                .on_token = on_token,
                .may_only_sign = PUDICA_TRY(flag_in(attributes, CKA_SIGN, false))};
}

// `add` makes the key from a plan and settings. A session key's names stay in this process.
template <typename Add>
Result<SharedKey> add_key(const Change& change, const NewKey& wanted, const Add& add) {
  constexpr int kTries = 3;  // Another caller can take the planned ID first.
  const std::string label = wanted.settings.names.label.value_or("");
  for (int tries = 1;; ++tries) {
    const KeyPlan plan =
        PUDICA_TRY(explained(wanted.on_token ? change.service.plan_key(label, tries > 1)
                                             : change.service.plan_session_key()));
    KeySettings settings =
        wanted.on_token ? wanted.settings : KeySettings{.uses = wanted.settings.uses};
    const bool only_signs =
        wanted.may_only_sign && !plan.may_decrypt && std::erase(*settings.uses, Use::kDecrypt) != 0;
    if (plan.label_comes_later) settings.names.label.reset();
    Result<KeyRecord> added = add(plan, settings);
    if (added.ok() && plan.label_comes_later) added = change.service.update(*added, {{label}});
    if (!added.ok() && added.error().reason == "KEY_EXISTS" && tries < kTries) continue;
    if (added.ok() && only_signs) {
      log_line(change.log, cat("key ", quote(plan.id), " only signs: CKA_DECRYPT needs the role ",
                               "admin, and a daemon without new_keys_only_sign"));
    }
    return change.note(std::move(added));
  }
}

CK_OBJECT_HANDLE handle_for(const Change& change, Kind kind, const SharedKey& key,
                            const OptionalNames& names) {
  const Object object = Object::of_key(kind, key);
  if (!key->record.session_node) return change.catalog.handle_of(object);
  return change.catalog.add_session_object(change.session, object.for_session(names));
}

// Its certificate may have come first. The key is there either way, so this cannot fail the call.
CK_OBJECT_HANDLE handle_for_arrival(const Change& change, const SharedKey& key) {
  const CK_OBJECT_HANDLE handle = change.catalog.handle_of(Object::of_key(Kind::kPrivateKey, key));
  if (const Result<> taken = take_waiting_certificate(change, key); !taken.ok()) {
    log_line(change.log,
             cat("key ", quote(key->record.id), " has no chain: ", taken.error().message));
  }
  return handle;
}

}  // namespace

Result<KeyPairHandles> generate_key_pair(const Change& change, const CK_MECHANISM& given,
                                         const Template& public_template,
                                         const Template& private_template) {
  // GnuTLS 3.7 names the mechanism that the key is to sign with.
  const CK_MECHANISM_TYPE generator =
      given.mechanism == CKM_EDDSA ? CKM_EC_EDWARDS_KEY_PAIR_GEN : given.mechanism;
  const KeyAlgorithm& algorithm =
      *PUDICA_TRY(find_mechanism(generator, CKF_GENERATE_KEY_PAIR))->algorithm;
  PUDICA_TRY(no_parameters(Hash::kNone, given));
  Template attributes = private_template;
  attributes.insert(public_template.begin(), public_template.end());
  const auto key_type = bytes_in(attributes, CKA_KEY_TYPE);
  if (key_type && *key_type != encode_number(algorithm.key_type)) {
    return failure(CKR_TEMPLATE_INCONSISTENT, "CKA_KEY_TYPE is not the mechanism's");
  }
  const bool on_token = PUDICA_TRY(change.wants_token(private_template));
  if (!on_token && PUDICA_TRY(flag_in(public_template, CKA_TOKEN, false))) {
    return failure(CKR_TEMPLATE_INCONSISTENT,
                   "the token keeps no public key alone; set CKA_TOKEN for the private key too");
  }
  const KeyType& type = *PUDICA_TRY(algorithm.type_to_generate(attributes));
  NewKey wanted = PUDICA_TRY(new_key_in(attributes, algorithm, on_token));

  // A name that only one of the templates has is for both keys.
  OptionalNames& names = wanted.settings.names;
  OptionalNames for_public = new_names_in(public_template);
  const auto share = [](std::optional<std::string>& one, std::optional<std::string>& other) {
    if (!one) one = other;
    if (!other) other = one;
  };
  share(names.label, for_public.label);
  share(names.id, for_public.id);
  if (for_public.label != names.label || for_public.id != names.id) {
    wanted.settings.public_key_names = for_public;
  }

  const SharedKey key =
      PUDICA_TRY(add_key(change, wanted, [&](const KeyPlan& plan, const KeySettings& settings) {
        return change.service.create(plan, type.name, settings);
      }));
  return KeyPairHandles{handle_for(change, Kind::kPublicKey, key, for_public),
                        handle_for(change, Kind::kPrivateKey, key, names)};
}

Result<CK_OBJECT_HANDLE> import_private_key(const Change& change, const Template& attributes) {
  const bool on_token = PUDICA_TRY(change.wants_token(attributes));
  const KeyAlgorithm& algorithm = *PUDICA_TRY(algorithm_in(attributes));
  const Pkey plain = PUDICA_TRY(algorithm.from_template(attributes, true));
  const NewKey wanted = PUDICA_TRY(new_key_in(attributes, algorithm, on_token));
  const Result<const KeyType*> type = algorithm.type_to_generate(attributes);
  const auto import = [&](const KeyPlan& plan, const KeySettings& settings) -> Result<KeyRecord> {
    if (plan.daemon_is_older && type.ok() && (*type)->needs != 0) {
      // It would call the envelope damaged.
      return Error{Category::kInvalidArgument, "BAD_KEY_TYPE",
                   cat("this one has no type ", quote((*type)->name))};
    }
    const std::string envelope =
        PUDICA_TRY(change.service.envelope_for(plain.get(), plan.id, settings));
    return change.service.import(plan, envelope, settings);
  };
  const SharedKey key = PUDICA_TRY(add_key(change, wanted, import));
  if (on_token) return handle_for_arrival(change, key);
  return handle_for(change, Kind::kPrivateKey, key, wanted.settings.names);
}

Result<CK_OBJECT_HANDLE> import_public_key(const Change& change, const Template& attributes) {
  const KeyAlgorithm& algorithm = *PUDICA_TRY(algorithm_in(attributes));
  const Pkey parsed = PUDICA_TRY(algorithm.from_template(attributes, false));
  const std::string der = to_der(i2d_PUBKEY, parsed.get());
  const OptionalNames names = new_names_in(attributes);
  if (PUDICA_TRY(change.wants_token(attributes))) return store_public_key(change, der, names);
  const Object object = Object::of_key(Kind::kPublicKey, PUDICA_TRY(make_key({.public_key = der})));
  return change.catalog.add_session_object(change.session, object.for_session(names));
}

Result<CK_OBJECT_HANDLE> store_private_key(const Change& change, const Key& key,
                                           const OptionalNames& names) {
  const NewKey wanted{.settings = {.names = names, .uses = key.record.uses}};
  return handle_for_arrival(
      change,
      PUDICA_TRY(add_key(change, wanted, [&](const KeyPlan& plan, const KeySettings& settings) {
        return change.service.store_copy(plan, key.record, settings);
      })));
}

// Tools that import a pair write the public key too. It came with the private one.
Result<CK_OBJECT_HANDLE> store_public_key(const Change& change, std::string_view key_info,
                                          const OptionalNames& names) {
  for (const SharedKey& key : PUDICA_TRY(change.keys_near(names))) {
    if (key->record.public_key != key_info) continue;
    Object object = Object::of_key(Kind::kPublicKey, key);
    const OptionalNames wanted{names.label.value_or(object.label), names.id.value_or(object.id)};
    if (wanted.label != object.label || wanted.id != object.id) {
      object = Object::of_key(Kind::kPublicKey, PUDICA_TRY(change.note(change.service.update(
                                                    key->record, {.public_key_names = wanted}))));
    }
    return change.catalog.handle_of(object);
  }
  return failure(CKR_TEMPLATE_INCONSISTENT,
                 "the token keeps no public key alone; write the private key first");
}

}  // namespace pudica::pkcs11
