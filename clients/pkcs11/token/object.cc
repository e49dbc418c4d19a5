#include "pkcs11/token/object.h"

#include <algorithm>

#include "pkcs11/token/certificate.h"

namespace pudica::pkcs11 {
namespace {

using Value = std::optional<std::string>;

std::string flag(bool value) { return {static_cast<char>(value ? CK_TRUE : CK_FALSE)}; }

bool is_secret(const Object& object, CK_ATTRIBUTE_TYPE type) {
  return object.kind == Kind::kPrivateKey &&
         std::ranges::count(object.key->algorithm.secret_attributes, type) != 0;
}

std::string allowed_mechanisms(const Object& object) {
  std::string list;
  for (const Mechanism& mechanism : object.key->algorithm.mechanisms) {
    if (object.kind != Kind::kPrivateKey ||
        allows(object.key->record, mechanism, CKF_SIGN | CKF_DECRYPT)) {
      list += encode_number(mechanism.type);
    }
  }
  return list;
}

bool encrypts(const KeyAlgorithm& algorithm) {
  return std::ranges::any_of(algorithm.mechanisms, [](const Mechanism& mechanism) {
    return (mechanism.functions & CKF_ENCRYPT) != 0;
  });
}

CertificateFields fields_of(std::string_view certificate) {
  return parse_certificate(certificate).value_or(CertificateFields{});
}

Value key_attribute(const Object& object, CK_ATTRIBUTE_TYPE type) {
  const KeyRecord& record = object.key->record;
  const KeyAlgorithm& algorithm = object.key->algorithm;
  switch (type) {
    case CKA_KEY_TYPE:
      return encode_number(algorithm.key_type);
    case CKA_LOCAL:
      return flag(record.generated);
    case CKA_KEY_GEN_MECHANISM:
      return encode_number(record.generated ? algorithm.generator : CK_UNAVAILABLE_INFORMATION);
    case CKA_DERIVE:
      return flag(false);
    case CKA_ALLOWED_MECHANISMS:
      return allowed_mechanisms(object);
    case CKA_SUBJECT:
      return std::string(record.chain.empty() ? "" : fields_of(record.chain[0]).subject);
    case CKA_PUBLIC_KEY_INFO:
      return record.public_key;
    default:
      const auto& own = object.key->public_key.attributes;
      return own.contains(type) ? Value(own.at(type)) : std::nullopt;
  }
}

Value private_key_attribute(const Object& object, CK_ATTRIBUTE_TYPE type) {
  switch (type) {
    case CKA_CLASS:
      return encode_number(CKO_PRIVATE_KEY);
    case CKA_SIGN:
      return flag(object.key->can(CKF_SIGN));
    case CKA_DECRYPT:
      return flag(object.key->can(CKF_DECRYPT));
    case CKA_SENSITIVE:
      return flag(true);
    case CKA_ALWAYS_SENSITIVE:
    case CKA_NEVER_EXTRACTABLE:
      return flag(object.key->record.generated);
    case CKA_EXTRACTABLE:
    case CKA_SIGN_RECOVER:
    case CKA_UNWRAP:
    case CKA_WRAP_WITH_TRUSTED:
    case CKA_ALWAYS_AUTHENTICATE:
      return flag(false);
    default:
      return key_attribute(object, type);
  }
}

Value public_key_attribute(const Object& object, CK_ATTRIBUTE_TYPE type) {
  switch (type) {
    case CKA_CLASS:
      return encode_number(CKO_PUBLIC_KEY);
    case CKA_VERIFY:
      return flag(true);
    case CKA_ENCRYPT:
      return flag(encrypts(object.key->algorithm));
    case CKA_VERIFY_RECOVER:
    case CKA_WRAP:
    case CKA_TRUSTED:
      return flag(false);
    default:
      return key_attribute(object, type);
  }
}

CK_ULONG category_of(const Object& certificate) {
  if (certificate.kind == Kind::kLeaf) return CK_CERTIFICATE_CATEGORY_TOKEN_USER;
  if (certificate.kind == Kind::kIssuer || is_authority(certificate.der)) {
    return CK_CERTIFICATE_CATEGORY_AUTHORITY;
  }
  return CK_CERTIFICATE_CATEGORY_UNSPECIFIED;
}

Value certificate_attribute(const Object& object, CK_ATTRIBUTE_TYPE type) {
  switch (type) {
    case CKA_CLASS:
      return encode_number(CKO_CERTIFICATE);
    case CKA_CERTIFICATE_TYPE:
      return encode_number(CKC_X_509);
    case CKA_CERTIFICATE_CATEGORY:
      return encode_number(category_of(object));
    case CKA_TRUSTED:
      return flag(false);
    case CKA_VALUE:
      return object.der;
    case CKA_SUBJECT:
      return std::string(fields_of(object.der).subject);
    case CKA_ISSUER:
      return std::string(fields_of(object.der).issuer);
    case CKA_SERIAL_NUMBER:
      return std::string(fields_of(object.der).serial_number);
    case CKA_PUBLIC_KEY_INFO:
      return std::string(fields_of(object.der).public_key);
    case CKA_JAVA_MIDP_SECURITY_DOMAIN:
      return encode_number(0);
    case CKA_URL:
    case CKA_HASH_OF_SUBJECT_PUBLIC_KEY:
    case CKA_HASH_OF_ISSUER_PUBLIC_KEY:
      return "";
    default:
      return std::nullopt;
  }
}

// 32 hex digits that stand for both.
std::string hash_of(std::string_view first, std::string_view second) {
  return to_hex(sha256(cat(first, "/", second)).substr(0, 16));
}

}  // namespace

Object Object::of_key(Kind kind, std::shared_ptr<const Key> key) {
  const KeyRecord& record = key->record;
  OptionalNames own;
  if (kind == Kind::kPublicKey) own = record.public_key_names;
  if (kind == Kind::kLeaf) own = record.certificate_names.value_or(own);
  Object object{.kind = kind,
                .unique_id = cat(record.uid, kind == Kind::kPublicKey ? "-public" : ""),
                .label = own.label.value_or(record.label),
                .id = own.id.value_or(record.pkcs11_id),
                .key = std::move(key)};
  object.label_yields = std::ranges::count(record.yielding_labels, object.label) != 0;
  if (kind == Kind::kLeaf) {
    object.der = record.chain[0];
    object.owner = record.id;
    object.stored_id = hash_of(record.uid, object.der);
    object.unique_id = hash_of(object.owner, object.stored_id);
  }
  return object;
}

Object Object::of_issuer(std::string der) {
  return {.kind = Kind::kIssuer,
          .unique_id = hash_of("", der),
          .label = encoded_name_as_text(fields_of(der).subject),
          .der = std::move(der)};
}

Object Object::of_certificate(CertificateRecord record) {
  return {.kind = Kind::kCertificate,
          .unique_id = hash_of(record.owner, record.id),
          .label = std::move(record.label),
          .id = std::move(record.pkcs11_id),
          .label_yields = record.label_yields,
          .der = std::move(record.der),
          .owner = std::move(record.owner),
          .stored_id = std::move(record.id)};
}

Object Object::for_session(const OptionalNames& names) const {
  return {.kind = is_certificate() ? Kind::kCertificate : kind,
          .on_token = false,
          .unique_id = to_hex(random_bytes(16)),
          .label = names.label.value_or(label),
          .id = names.id.value_or(id),
          .key = is_certificate() ? nullptr : key,
          .der = der};
}

CertificateRecord Object::as_record() const {
  return {.owner = owner, .id = stored_id, .der = der, .label = label, .pkcs11_id = id};
}

Value Object::attribute(CK_ATTRIBUTE_TYPE type) const {
  switch (type) {
    case CKA_TOKEN:
      return flag(on_token);
    case CKA_PRIVATE:
      return flag(kind == Kind::kPrivateKey);
    case CKA_MODIFIABLE:
      return flag(true);
    case CKA_COPYABLE:
      return flag(!on_token || kind != Kind::kPrivateKey);
    case CKA_DESTROYABLE:
      return flag(!on_token || kind != Kind::kPublicKey);
    case CKA_LABEL:
      return label;
    case CKA_ID:
      return id;
    case CKA_UNIQUE_ID:
      return unique_id;
    case CKA_START_DATE:
    case CKA_END_DATE:
      return "";
    default:
      if (kind == Kind::kPrivateKey) return private_key_attribute(*this, type);
      if (kind == Kind::kPublicKey) return public_key_attribute(*this, type);
      return certificate_attribute(*this, type);
  }
}

bool Object::has(CK_ATTRIBUTE_TYPE type, std::string_view value) const {
  const Value own = attribute(type);
  if (!own) return false;
  return *own == value ||
         (key && key->public_key.other_spellings.contains({type, std::string(value)}));
}

bool Object::matches(const Template& wanted) const {
  return std::ranges::all_of(wanted,
                             [&](const auto& entry) { return has(entry.first, entry.second); });
}

Result<> Object::read(std::span<CK_ATTRIBUTE> attributes) const {
  Result<> outcome;
  for (CK_ATTRIBUTE& slot : attributes) {
    const Value value = attribute(slot.type);
    if (value && (slot.pValue == nullptr || slot.ulValueLen >= value->size())) {
      if (slot.pValue != nullptr) value->copy(static_cast<char*>(slot.pValue), value->size());
      slot.ulValueLen = value->size();
      continue;
    }
    CK_RV cause =
        is_secret(*this, slot.type) ? CKR_ATTRIBUTE_SENSITIVE : CKR_ATTRIBUTE_TYPE_INVALID;
    if (value) cause = CKR_BUFFER_TOO_SMALL;
    outcome = failure(cause, cat("cannot return attribute ", in_hex(slot.type)));
    slot.ulValueLen = CK_UNAVAILABLE_INFORMATION;
  }
  return outcome;
}

}  // namespace pudica::pkcs11
