#include "cli/keys/public_formats.h"

#include <openssl/core_names.h>

#include <algorithm>

#include "shared/base/text.h"
#include "shared/key_files/ssh_key_types.h"
#include "shared/key_types/fields.h"
#include "shared/key_types/matching.h"
#include "shared/key_types/table.h"

namespace pudica::cli {
namespace {

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(
      EVP_EncodeBlock(writable_data(text), byte_data(bytes), static_cast<int>(bytes.size())));
  return text;
}

std::string to_base64url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

// Big-endian, and at least `least_size` bytes long.
Result<std::string> public_number(const EVP_PKEY* key, const char* name, int least_size = 1) {
  const Bignum number = number_in(key, name);
  PUDICA_TRY(check_openssl(number != nullptr, "read the public key"));
  std::string bytes(std::max(BN_num_bytes(number.get()), least_size), '\0');
  BN_bn2binpad(number.get(), writable_data(bytes), static_cast<int>(bytes.size()));
  return bytes;
}

struct JwkForm {
  std::string_view title;  // The type's curve, or else its algorithm.
  std::string_view type;
  std::string_view algorithm;  // Empty if the key suits several.
  Result<Json> (*fields)(const EVP_PKEY* key, const JwkForm& form);
};

Result<Json> rsa_fields(const EVP_PKEY* key, const JwkForm& /*form*/) {
  const std::string modulus = PUDICA_TRY(public_number(key, OSSL_PKEY_PARAM_RSA_N));
  const std::string exponent = PUDICA_TRY(public_number(key, OSSL_PKEY_PARAM_RSA_E));
  return Json{{"n", to_base64url(modulus)}, {"e", to_base64url(exponent)}};
}

Result<Json> point_fields(const EVP_PKEY* key, const JwkForm& form) {
  const int size = (EVP_PKEY_get_bits(key) + 7) / 8;
  const std::string x = PUDICA_TRY(public_number(key, OSSL_PKEY_PARAM_EC_PUB_X, size));
  const std::string y = PUDICA_TRY(public_number(key, OSSL_PKEY_PARAM_EC_PUB_Y, size));
  return Json{{"crv", form.title}, {"x", to_base64url(x)}, {"y", to_base64url(y)}};
}

Result<Json> edwards_fields(const EVP_PKEY* key, const JwkForm& form) {
  std::string point(32, '\0');
  size_t size = point.size();
  PUDICA_TRY(check_openssl(EVP_PKEY_get_raw_public_key(key, writable_data(point), &size) == 1,
                           "read the public key"));
  return Json{{"crv", form.title}, {"x", to_base64url(point)}};
}

constexpr JwkForm kJwkForms[] = {
    {"RSA", "RSA", "", rsa_fields},
    {"P-256", "EC", "ES256", point_fields},
    {"P-384", "EC", "ES384", point_fields},
    {"P-521", "EC", "ES512", point_fields},
    {"secp256k1", "EC", "ES256K", point_fields},
    {"Ed25519", "OKP", "EdDSA", edwards_fields},
};

}  // namespace

Result<std::string> to_ssh_line(const v1::Key& key) {
  const std::string blob = PUDICA_TRY(ssh::public_key_blob(key.public_key()));
  return cat(ssh::Reader(blob).string(), " ", to_base64(blob), " ", printable(key.id()), "\n");
}

Result<Json> to_jwk(const v1::Key& key) {
  const KeyType& type = *PUDICA_TRY(key_type_of_public_key(key.public_key()));
  const std::string_view title = type.curve != nullptr ? type.curve : type.algorithm.name;
  const JwkForm* form = std::ranges::find(kJwkForms, title, &JwkForm::title);
  if (form == std::end(kJwkForms)) {
    return unsupported_key(cat("a ", title, " key has no such form; use --format pem or der"));
  }
  const Pkey parsed = parse_public_key(key.public_key());
  PUDICA_TRY(check_openssl(parsed != nullptr, "read the public key"));
  Json jwk{{"kty", form->type}, {"kid", key.id()}};
  if (!form->algorithm.empty()) jwk["alg"] = form->algorithm;
  jwk.update(PUDICA_TRY(form->fields(parsed.get(), *form)));
  return jwk;
}

}  // namespace pudica::cli
