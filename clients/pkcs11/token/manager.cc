#include "pkcs11/token/manager.h"

#include <algorithm>

#include "pkcs11/token/certificate.h"
#include "pkcs11/token/table.h"

namespace pudica::pkcs11 {
namespace {

constexpr std::string_view kUnnamed = "pkcs11";  // Begins the ID of a key that came with no label.

// The daemon's refusal of a change, in the standard's terms.
Error explain_change(const Error& error) {
  const std::string message = cat(error.reason, ": ", error.message);
  switch (error.category) {
    case Category::kPermissionDenied:
      return failure(CKR_ACTION_PROHIBITED, message);
    case Category::kInvalidArgument:
    case Category::kAlreadyExists:
      return failure(CKR_ATTRIBUTE_VALUE_INVALID, message);
    case Category::kNotFound:
    case Category::kFailedPrecondition:
      return failure(CKR_OBJECT_HANDLE_INVALID, message);
    default:
      return error;
  }
}

// Grants are patterns over IDs, so a key's ID is as near to its label as an ID can be.
std::string id_for(std::string_view label, bool with_suffix) {
  constexpr size_t kLongestId = 63;
  constexpr size_t kSuffixBytes = 4;
  std::string id;
  for (const char letter : label) {
    const bool alphanumeric = (letter >= '0' && letter <= '9') ||
                              (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
    if (alphanumeric || !id.empty())
      id += alphanumeric || letter == '.' || letter == '_' ? letter : '-';
  }
  if (!with_suffix && id == label && !id.empty() && id.size() <= kLongestId) return id;
  return cat(id.empty() ? std::string(kUnnamed) : id.substr(0, kLongestId - 2 * kSuffixBytes - 1),
             "-", to_hex(random_bytes(kSuffixBytes)));
}

std::optional<std::string> name_in(const Template& attributes, CK_ATTRIBUTE_TYPE type) {
  const std::string_view value = bytes_in(attributes, type).value_or("");
  return value.empty() ? std::nullopt : std::optional<std::string>(value);
}

// Tools ask for wrapping and derivation by default. Those wishes are passed over, and read back as
// false; a wish for less protection, or for a limit that nothing would enforce, is refused.
Result<KeySettings> settings_for_new_key(const Template& attributes,
                                         const KeyAlgorithm& algorithm) {
  if (PUDICA_TRY(flag_in(attributes, CKA_EXTRACTABLE, false)) ||
      !PUDICA_TRY(flag_in(attributes, CKA_SENSITIVE, true))) {
    return failure(CKR_ATTRIBUTE_VALUE_INVALID, "private keys are sensitive and not extractable");
  }
  if (PUDICA_TRY(flag_in(attributes, CKA_ALWAYS_AUTHENTICATE, false)) ||
      name_in(attributes, CKA_ALLOWED_MECHANISMS)) {
    return failure(CKR_ATTRIBUTE_VALUE_INVALID,
                   "CKA_ALWAYS_AUTHENTICATE and CKA_ALLOWED_MECHANISMS cannot be set");
  }
  std::vector<Use> uses;
  if (PUDICA_TRY(flag_in(attributes, CKA_SIGN, true))) uses.push_back(Use::kSign);
  if (algorithm.shared.decrypts && PUDICA_TRY(flag_in(attributes, CKA_DECRYPT, false))) {
    uses.push_back(Use::kDecrypt);
  }
  if (uses.empty())
    return failure(CKR_TEMPLATE_INCONSISTENT, "the key could neither sign nor decrypt");
  return KeySettings{name_in(attributes, CKA_LABEL), name_in(attributes, CKA_ID), uses};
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

bool issued(std::string_view issuer, std::string_view certificate) {
  const auto above = parse_certificate(issuer);
  const auto below = parse_certificate(certificate);
  return above && below && above->subject == below->issuer && below->subject != below->issuer;
}

}  // namespace

Result<> Manager::check_writable() const {
  if (!writable_) return failure(CKR_SESSION_READ_ONLY, "open the session with CKF_RW_SESSION");
  return {};
}

Result<> Manager::check_on_token(const Template& attributes) const {
  if (!PUDICA_TRY(flag_in(attributes, CKA_TOKEN, false))) {
    return failure(CKR_TEMPLATE_INCONSISTENT,
                   "only public keys can be session objects; set CKA_TOKEN to true");
  }
  return check_writable();
}

Result<Manager::SharedKey> Manager::note(Result<KeyRecord> answer) {
  if (!answer.ok()) return explain_change(answer.error());
  return catalog_.remember(*std::move(answer));
}

bool Manager::is_held_by_deleted_key(std::string_view label) {
  const Result<KeyRecord> holder = service_.get_by_label(label);
  return holder.ok() ? holder->deleted : holder.error().reason == "KEY_DELETED";
}

// A destroyed key keeps its ID and label for as long as it can be restored, and a key whose label
// has moved keeps its ID. Neither may stand in the way of a new key with that label.
template <typename Add>
Result<Manager::SharedKey> Manager::add_key(KeySettings settings, const Add& add) {
  const std::string label = settings.label.value_or("");
  Result<KeyRecord> added = add(id_for(label, false), settings);
  if (added.ok() || added.error().category != Category::kAlreadyExists)
    return note(std::move(added));

  if (!is_held_by_deleted_key(label)) return note(add(id_for(label, true), settings));
  settings.label.reset();
  const SharedKey key = PUDICA_TRY(note(add(id_for(label, true), settings)));
  return note(service_.update(key->record, {.label = label, .move_label = true}));
}

Result<KeyPairHandles> Manager::generate(const CK_MECHANISM& given, const Template& public_template,
                                         const Template& private_template) {
  const KeyAlgorithm& algorithm =
      *PUDICA_TRY(find_mechanism(given.mechanism, CKF_GENERATE_KEY_PAIR))->algorithm;
  PUDICA_TRY(no_parameters(Hash::kNone, given));
  Template attributes = private_template;
  attributes.insert(public_template.begin(), public_template.end());
  const auto key_type = bytes_in(attributes, CKA_KEY_TYPE);
  if (key_type && *key_type != encode_number(algorithm.key_type)) {
    return failure(CKR_TEMPLATE_INCONSISTENT, "CKA_KEY_TYPE is not the mechanism's");
  }
  PUDICA_TRY(check_on_token(private_template));
  const KeyType& type = *PUDICA_TRY(algorithm.type_to_generate(attributes));
  const SharedKey key = PUDICA_TRY(add_key(PUDICA_TRY(settings_for_new_key(attributes, algorithm)),
                                           [&](std::string_view id, const KeySettings& settings) {
                                             return service_.create(id, type.name, settings);
                                           }));
  return KeyPairHandles{catalog_.handle_of({Kind::kPublicKey, key}),
                        catalog_.handle_of({Kind::kPrivateKey, key})};
}

Result<CK_OBJECT_HANDLE> Manager::import_private_key(const Template& attributes) {
  PUDICA_TRY(check_on_token(attributes));
  const KeyAlgorithm& algorithm = *PUDICA_TRY(algorithm_in(attributes));
  const Pkey plain = PUDICA_TRY(algorithm.from_template(attributes, true));
  const KeySettings initial = PUDICA_TRY(settings_for_new_key(attributes, algorithm));
  const SharedKey key = PUDICA_TRY(
      add_key(initial, [&](std::string_view id, const KeySettings& settings) -> Result<KeyRecord> {
        return service_.import(id, PUDICA_TRY(service_.envelope_for(plain.get(), id, settings)),
                               settings);
      }));
  return catalog_.handle_of({Kind::kPrivateKey, key});
}

// The keys that the template names, then all the others.
Result<Catalog::Keys> Manager::keys_near(const Template& attributes) {
  Catalog::Keys keys = PUDICA_TRY(catalog_.fetch_keys(attributes));
  const Catalog::Keys all = PUDICA_TRY(catalog_.fetch_keys({}));
  keys.insert(keys.end(), all.begin(), all.end());
  return keys;
}

Result<CK_OBJECT_HANDLE> Manager::add_public_key(const Template& attributes) {
  const KeyAlgorithm& algorithm = *PUDICA_TRY(algorithm_in(attributes));
  const Pkey parsed = PUDICA_TRY(algorithm.from_template(attributes, false));
  const std::string der = to_der(i2d_PUBKEY, parsed.get());
  if (!PUDICA_TRY(flag_in(attributes, CKA_TOKEN, false))) {
    const SharedKey key =
        PUDICA_TRY(make_key({.label = name_in(attributes, CKA_LABEL).value_or(""),
                             .public_key = der,
                             .pkcs11_id = name_in(attributes, CKA_ID).value_or("")}));
    return catalog_.add_session_object(session_, {Kind::kPublicKey, key});
  }
  // Tools that import a pair write the public key too. It came with the private one.
  PUDICA_TRY(check_writable());
  for (const SharedKey& key : PUDICA_TRY(keys_near(attributes))) {
    if (key->record.public_key == der) return catalog_.handle_of({Kind::kPublicKey, key});
  }
  return failure(CKR_TEMPLATE_INCONSISTENT,
                 "the token keeps no public key alone; write the private key first");
}

Result<CK_OBJECT_HANDLE> Manager::add_certificate(const Template& attributes) {
  PUDICA_TRY(check_on_token(attributes));
  const std::string der(PUDICA_TRY(required_bytes(attributes, CKA_VALUE)));
  const std::optional<CertificateFields> fields = parse_certificate(der);
  if (!fields)
    return failure(CKR_ATTRIBUTE_VALUE_INVALID, "CKA_VALUE is no X.509 certificate in DER");

  const Catalog::Keys keys = PUDICA_TRY(keys_near(attributes));
  for (const SharedKey& key : keys) {
    if (key->record.public_key != fields->public_key) continue;
    // A renewed certificate keeps the issuers of the old one, if they are still its own.
    std::vector<std::string> chain = key->record.chain;
    if (chain.size() < 2 || !issued(chain[1], der)) chain.resize(1);
    chain[0] = der;
    KeySettings settings{.chain = chain};
    // Java labels the certificate alone.
    if (key->record.label == key->record.id && key->record.id.starts_with(cat(kUnnamed, "-"))) {
      settings.label = name_in(attributes, CKA_LABEL);
      settings.move_label = settings.label && is_held_by_deleted_key(*settings.label);
    }
    const SharedKey changed = PUDICA_TRY(note(service_.update(key->record, settings)));
    return catalog_.handle_of({Kind::kCertificate, changed, der});
  }
  for (const SharedKey& key : keys) {
    std::vector<std::string> chain = key->record.chain;
    if (chain.empty() || !issued(der, chain.back())) continue;
    chain.push_back(der);
    const SharedKey changed = PUDICA_TRY(note(service_.update(key->record, {.chain = chain})));
    return catalog_.handle_of({Kind::kIssuer, changed, der});
  }
  const auto present = PUDICA_TRY(catalog_.find({{CKA_VALUE, der}}));
  if (!present.empty()) return present[0];
  return failure(CKR_TEMPLATE_INCONSISTENT,
                 "the certificate is for no key in the token, and continues no key's chain");
}

Result<CK_OBJECT_HANDLE> Manager::create(const Template& attributes) {
  switch (PUDICA_TRY(required_number(attributes, CKA_CLASS))) {
    case CKO_PRIVATE_KEY:
      return import_private_key(attributes);
    case CKO_PUBLIC_KEY:
      return add_public_key(attributes);
    case CKO_CERTIFICATE:
      return add_certificate(attributes);
    default:
      return failure(CKR_ATTRIBUTE_VALUE_INVALID,
                     "the token holds key pairs and certificates only");
  }
}

Result<> Manager::change(CK_OBJECT_HANDLE handle, const Template& attributes) {
  Object object = PUDICA_TRY(catalog_.get(handle));
  if (object.key->record.uid.empty() || object.kind == Kind::kIssuer) {
    return failure(CKR_ACTION_PROHIBITED, "the object is not modifiable");
  }
  PUDICA_TRY(check_writable());
  object.key = PUDICA_TRY(note(service_.get(object.key->record)));
  KeySettings settings;
  for (const auto& [type, value] : attributes) {
    const std::optional<std::string> present = object.attribute(type);
    if (!present)
      return failure(CKR_ATTRIBUTE_TYPE_INVALID, cat("there is no attribute ", in_hex(type)));
    if (*present == value) continue;
    if (type == CKA_LABEL) {
      settings.label = value;
    } else if (type == CKA_ID) {
      settings.pkcs11_id = value;
    } else if (type == CKA_SIGN || type == CKA_DECRYPT) {
      if (!settings.uses) settings.uses = object.key->record.uses;
      PUDICA_TRY(change_use(attributes, type, *settings.uses));
    } else {
      return failure(CKR_ATTRIBUTE_READ_ONLY,
                     cat("attribute ", in_hex(type), " cannot be changed"));
    }
  }
  if (settings.label || settings.pkcs11_id || settings.uses) {
    PUDICA_TRY(note(service_.update(object.key->record, settings)));
  }
  return {};
}

Result<> Manager::destroy(CK_OBJECT_HANDLE handle) {
  // Programs destroy a key's objects one by one, not knowing that the rest went with the first.
  if (!catalog_.is_orphan(handle)) {
    const Object object = PUDICA_TRY(catalog_.get(handle));
    const KeyRecord& record = object.key->record;
    if (!record.uid.empty()) PUDICA_TRY(check_writable());
    if (object.kind == Kind::kPrivateKey) {
      PUDICA_TRY(note(service_.remove(record)));
    } else if (object.kind == Kind::kIssuer && catalog_.is_shared(object)) {
      return failure(CKR_ACTION_PROHIBITED,
                     "several keys have this issuer; use `pudica key set-chain`");
    } else if (!object.certificate.empty()) {
      std::vector<std::string> chain = PUDICA_TRY(note(service_.get(record)))->record.chain;
      chain.erase(std::ranges::find(chain, object.certificate), chain.end());
      PUDICA_TRY(note(service_.update(record, {.chain = chain})));
    } else if (!record.uid.empty()) {
      return failure(CKR_ACTION_PROHIBITED, "a public key goes when its private key is destroyed");
    }
  }
  catalog_.retire(handle);
  return {};
}

}  // namespace pudica::pkcs11
