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

Value certificate_attribute(const Object& object, CK_ATTRIBUTE_TYPE type) {
  switch (type) {
    case CKA_CLASS:
      return encode_number(CKO_CERTIFICATE);
    case CKA_CERTIFICATE_TYPE:
      return encode_number(CKC_X_509);
    case CKA_CERTIFICATE_CATEGORY:
      return encode_number(object.kind == Kind::kIssuer ? CK_CERTIFICATE_CATEGORY_AUTHORITY
                                                        : CK_CERTIFICATE_CATEGORY_TOKEN_USER);
    case CKA_TRUSTED:
      return flag(false);
    case CKA_VALUE:
      return object.certificate;
    case CKA_SUBJECT:
      return std::string(fields_of(object.certificate).subject);
    case CKA_ISSUER:
      return std::string(fields_of(object.certificate).issuer);
    case CKA_SERIAL_NUMBER:
      return std::string(fields_of(object.certificate).serial_number);
    case CKA_PUBLIC_KEY_INFO:
      return std::string(fields_of(object.certificate).public_key);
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

}  // namespace

Value Object::attribute(CK_ATTRIBUTE_TYPE type) const {
  const bool on_token = !key->record.uid.empty();
  switch (type) {
    case CKA_TOKEN:
      return flag(on_token);
    case CKA_PRIVATE:
      return flag(kind == Kind::kPrivateKey);
    case CKA_MODIFIABLE:
      return flag(on_token && kind != Kind::kIssuer);
    case CKA_COPYABLE:
      return flag(false);
    case CKA_DESTROYABLE:
      return flag(!on_token || kind != Kind::kPublicKey);
    case CKA_LABEL:
      return kind == Kind::kIssuer ? name_as_text(fields_of(certificate).subject)
                                   : key->record.label;
    case CKA_ID:
      return kind == Kind::kIssuer ? "" : key->record.pkcs11_id;
    case CKA_START_DATE:
    case CKA_END_DATE:
      return "";
    default:
      if (kind == Kind::kPrivateKey) return private_key_attribute(*this, type);
      if (kind == Kind::kPublicKey) return public_key_attribute(*this, type);
      return certificate_attribute(*this, type);
  }
}

bool Object::matches(const Template& wanted) const {
  return std::ranges::all_of(
      wanted, [&](const auto& entry) { return attribute(entry.first) == entry.second; });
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
