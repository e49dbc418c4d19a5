#include "pkcs11/token/object.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "pkcs11/token/mechanism.h"

namespace pudica::pkcs11 {
namespace {

using Value = std::optional<std::string>;

constexpr std::array<CK_ATTRIBUTE_TYPE, 6> kRsaSecrets = {CKA_PRIVATE_EXPONENT, CKA_PRIME_1,
                                                          CKA_PRIME_2,          CKA_EXPONENT_1,
                                                          CKA_EXPONENT_2,       CKA_COEFFICIENT};

std::string flag(bool value) { return {static_cast<char>(value ? CK_TRUE : CK_FALSE)}; }

bool is_secret(const Object& object, CK_ATTRIBUTE_TYPE type) {
  if (object.kind != Kind::kPrivateKey) return false;
  if (object.key->public_key.type() == CKK_EC) return type == CKA_VALUE;
  return std::ranges::find(kRsaSecrets, type) != kRsaSecrets.end();
}

std::string allowed_mechanisms(const Object& object) {
  std::string list;
  for (const Mechanism& mechanism : all_mechanisms()) {
    const bool allowed = object.kind == Kind::kPrivateKey
                             ? allows(object.key->record, mechanism, CKF_SIGN | CKF_DECRYPT)
                             : (mechanism.info().flags & (CKF_VERIFY | CKF_ENCRYPT)) != 0;
    if (allowed && mechanism.key_type() == object.key->public_key.type()) {
      list += encode_number(mechanism.type);
    }
  }
  return list;
}

CertificateFields fields_of(std::string_view certificate) {
  return parse_certificate(certificate).value_or(CertificateFields{});
}

Value number_attribute(const PublicKey& key, CK_ATTRIBUTE_TYPE type) {
  if (key.curve != nullptr) {
    if (type == CKA_EC_PARAMS) return std::string(key.curve->parameters);
    // An OCTET STRING, short enough for one byte of length.
    if (type == CKA_EC_POINT)
      return std::string{'\x04', static_cast<char>(key.point.size())} + key.point;
    return std::nullopt;
  }
  if (type == CKA_MODULUS) return key.modulus;
  if (type == CKA_PUBLIC_EXPONENT) return key.exponent;
  if (type == CKA_MODULUS_BITS) return encode_number(key.modulus_bits());
  return std::nullopt;
}

Value key_attribute(const Object& object, CK_ATTRIBUTE_TYPE type) {
  const KeyRecord& record = object.key->record;
  const PublicKey& key = object.key->public_key;
  switch (type) {
    case CKA_KEY_TYPE:
      return encode_number(key.type());
    case CKA_LOCAL:
      return flag(record.generated);
    case CKA_KEY_GEN_MECHANISM:
      if (!record.generated) return encode_number(CK_UNAVAILABLE_INFORMATION);
      return encode_number(key.type() == CKK_EC ? CKM_EC_KEY_PAIR_GEN : CKM_RSA_PKCS_KEY_PAIR_GEN);
    case CKA_DERIVE:
      return flag(false);
    case CKA_ALLOWED_MECHANISMS:
      return allowed_mechanisms(object);
    case CKA_SUBJECT:
      return std::string(record.chain.empty() ? "" : fields_of(record.chain[0]).subject);
    case CKA_PUBLIC_KEY_INFO:
      return record.public_key;
    default:
      return number_attribute(key, type);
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
      return flag(object.key->public_key.type() == CKK_RSA);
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

Error bad_size(CK_ATTRIBUTE_TYPE type) {
  return failure(CKR_ATTRIBUTE_VALUE_INVALID,
                 cat("attribute ", in_hex(type), " has the wrong size"));
}

}  // namespace

EVP_PKEY* Key::openssl_key() const {
  std::call_once(decoded_, [this] {
    const uint8_t* cursor = byte_data(record.public_key);
    openssl_key_.reset(d2i_PUBKEY(nullptr, &cursor, std::ssize(record.public_key)));
  });
  return openssl_key_.get();
}

bool Key::can(CK_FLAGS functions) const {
  return std::ranges::any_of(all_mechanisms(), [&](const Mechanism& mechanism) {
    return mechanism.key_type() == public_key.type() && allows(record, mechanism, functions);
  });
}

Result<std::shared_ptr<const Key>> make_key(KeyRecord record) {
  std::optional<PublicKey> parsed = parse_public_key(record.public_key);
  if (!parsed) {
    return Error{Category::kInternal, "BAD_ANSWER", cat("cannot parse key ", quote(record.id))};
  }
  return std::make_shared<const Key>(std::move(record), *std::move(parsed));
}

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

std::string encode_number(CK_ULONG number) { return std::string(as_view(&number, sizeof number)); }

Result<Template> parse_template(const CK_ATTRIBUTE* attributes, CK_ULONG count) {
  if (count > 0) PUDICA_TRY(require(attributes));
  Template parsed;
  for (const CK_ATTRIBUTE& attribute : std::span(attributes, count)) {
    const std::string_view value = PUDICA_TRY(bytes_at(attribute.pValue, attribute.ulValueLen));
    if (parsed.emplace(attribute.type, value).first->second != value) {
      return failure(CKR_TEMPLATE_INCONSISTENT,
                     cat("attribute ", in_hex(attribute.type), " has two values"));
    }
  }
  return parsed;
}

std::optional<std::string_view> bytes_in(const Template& attributes, CK_ATTRIBUTE_TYPE type) {
  const auto entry = attributes.find(type);
  return entry != attributes.end() ? std::optional(entry->second) : std::nullopt;
}

Result<std::string_view> required_bytes(const Template& attributes, CK_ATTRIBUTE_TYPE type) {
  if (const auto value = bytes_in(attributes, type)) return *value;
  return failure(CKR_TEMPLATE_INCOMPLETE, cat("attribute ", in_hex(type), " is missing"));
}

Result<CK_ULONG> required_number(const Template& attributes, CK_ATTRIBUTE_TYPE type) {
  const std::string_view value = PUDICA_TRY(required_bytes(attributes, type));
  CK_ULONG number = 0;
  if (value.size() != sizeof number) return bad_size(type);
  std::memcpy(&number, value.data(), sizeof number);
  return number;
}

Result<bool> flag_in(const Template& attributes, CK_ATTRIBUTE_TYPE type, bool fallback) {
  const auto value = bytes_in(attributes, type);
  if (!value) return fallback;
  if (value->size() != sizeof(CK_BBOOL)) return bad_size(type);
  return (*value)[0] != CK_FALSE;
}

}  // namespace pudica::pkcs11
