#include "cli/keys/public_formats.h"

#include <openssl/core_names.h>

#include <algorithm>

#include "shared/base/text.h"
#include "shared/key_types/fields.h"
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

std::string ssh_string(std::string_view bytes) {
  std::string field;
  for (const int shift : {24, 16, 8, 0}) field += static_cast<char>(bytes.size() >> shift);
  return field.append(bytes);
}

std::string ssh_integer(const std::string& number) {
  return ssh_string((number[0] & 0x80) != 0 ? '\0' + number : number);
}

// Big-endian, and at least `least_size` bytes long.
Result<std::string> public_number(const EVP_PKEY* key, const char* name, int least_size = 1) {
  const Bignum number = number_in(key, name);
  PUDICA_TRY(check_openssl(number != nullptr, "read the public key"));
  std::string bytes(std::max(BN_num_bytes(number.get()), least_size), '\0');
  BN_bn2binpad(number.get(), writable_data(bytes), static_cast<int>(bytes.size()));
  return bytes;
}

// What each format has of a key, besides the name of its type.
struct PublicFields {
  std::string ssh;
  Json jwk;
};

struct PublicForm {
  std::string_view title;  // The type's curve, or else its algorithm.
  std::string_view ssh_type;
  std::string_view jwk_type;
  std::string_view jwk_algorithm;  // Empty if the key suits several.
  Result<PublicFields> (*fields)(const EVP_PKEY* key, const PublicForm& form);
};

Result<PublicFields> rsa_fields(const EVP_PKEY* key, const PublicForm& /*form*/) {
  const std::string modulus = PUDICA_TRY(public_number(key, OSSL_PKEY_PARAM_RSA_N));
  const std::string exponent = PUDICA_TRY(public_number(key, OSSL_PKEY_PARAM_RSA_E));
  return PublicFields{ssh_integer(exponent) + ssh_integer(modulus),
                      {{"n", to_base64url(modulus)}, {"e", to_base64url(exponent)}}};
}

Result<PublicFields> point_fields(const EVP_PKEY* key, const PublicForm& form) {
  const int size = (EVP_PKEY_get_bits(key) + 7) / 8;
  const std::string x = PUDICA_TRY(public_number(key, OSSL_PKEY_PARAM_EC_PUB_X, size));
  const std::string y = PUDICA_TRY(public_number(key, OSSL_PKEY_PARAM_EC_PUB_Y, size));
  const std::string_view ssh_curve = form.ssh_type.substr(form.ssh_type.rfind('-') + 1);
  return PublicFields{ssh_string(ssh_curve) + ssh_string(cat("\x04", x, y)),
                      {{"crv", form.title}, {"x", to_base64url(x)}, {"y", to_base64url(y)}}};
}

constexpr PublicForm kPublicForms[] = {
    {"RSA", "ssh-rsa", "RSA", "", rsa_fields},
    {"P-256", "ecdsa-sha2-nistp256", "EC", "ES256", point_fields},
    {"P-384", "ecdsa-sha2-nistp384", "EC", "ES384", point_fields},
};

Result<std::pair<PublicForm, PublicFields>> take_apart(const v1::Key& key) {
  const KeyType& type = *PUDICA_TRY(key_type_of_public_key(key.public_key()));
  const std::string_view title = type.curve != nullptr ? type.curve : type.algorithm.name;
  const PublicForm* form = std::ranges::find(kPublicForms, title, &PublicForm::title);
  if (form == std::end(kPublicForms)) {
    return unsupported_key(cat("a ", title, " key has no such form; use --format pem or der"));
  }
  const uint8_t* cursor = byte_data(key.public_key());
  const Pkey parsed(d2i_PUBKEY(nullptr, &cursor, std::ssize(key.public_key())));
  PUDICA_TRY(check_openssl(parsed != nullptr, "read the public key"));
  return std::pair(*form, PUDICA_TRY(form->fields(parsed.get(), *form)));
}

}  // namespace

Result<std::string> to_ssh_line(const v1::Key& key) {
  const auto [form, fields] = PUDICA_TRY(take_apart(key));
  return cat(form.ssh_type, " ", to_base64(ssh_string(form.ssh_type) + fields.ssh), " ",
             printable(key.id()), "\n");
}

Result<Json> to_jwk(const v1::Key& key) {
  const auto [form, fields] = PUDICA_TRY(take_apart(key));
  Json jwk{{"kty", form.jwk_type}, {"kid", key.id()}};
  if (!form.jwk_algorithm.empty()) jwk["alg"] = form.jwk_algorithm;
  jwk.update(fields.jwk);
  return jwk;
}

}  // namespace pudica::cli
