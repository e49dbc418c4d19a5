#include "shared/key_files/ssh_key_types.h"

#include <openssl/core_names.h>
#include <openssl/param_build.h>

#include <algorithm>

#include "shared/base/text.h"
#include "shared/key_types/fields.h"
#include "shared/key_types/table.h"

namespace pudica::ssh {
namespace {

constexpr size_t kLongestNumber = 2049;  // as in OpenSSH
constexpr size_t kSeedSize = 32;

using Parameters = Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free>;

// Takes an element off the front of `der`, and gives its contents. Empty if there is none.
// OpenSSL's decoder of keys would take seconds over an agent's list.
std::string_view take_element(std::string_view& der) {
  const uint8_t* contents = byte_data(der);
  long size = 0;
  int tag = 0;
  int tag_class = 0;
  if ((ASN1_get_object(&contents, &size, &tag, &tag_class, std::ssize(der)) & 0x80) != 0) return {};
  der.remove_prefix(contents + size - byte_data(der));
  return as_view(contents, size);
}

// Both of a SEQUENCE of two.
std::pair<std::string_view, std::string_view> pair_in(std::string_view der) {
  std::string_view sequence = take_element(der);
  const std::string_view first = take_element(sequence);
  return {first, take_element(sequence)};
}

Bignum read_number(Reader& fields) {
  const std::string_view bytes = fields.string();
  Bignum number(BN_secure_new());
  if (!number || bytes.empty() || bytes.size() > kLongestNumber ||
      BN_bin2bn(byte_data(bytes), static_cast<int>(bytes.size()), number.get()) == nullptr) {
    return nullptr;
  }
  BN_set_flags(number.get(), BN_FLG_CONSTTIME);
  return number;
}

bool push_number(const Parameters& list, const char* name, const Bignum& number) {
  return list && number && OSSL_PARAM_BLD_push_BN(list.get(), name, number.get()) == 1;
}

Pkey key_from(const char* algorithm, const Parameters& list) {
  const Owned<OSSL_PARAM, OSSL_PARAM_free> values(OSSL_PARAM_BLD_to_param(list.get()));
  const PkeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, algorithm, nullptr));
  EVP_PKEY* key = nullptr;
  const bool made = values && context && EVP_PKEY_fromdata_init(context.get()) == 1 &&
                    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_KEYPAIR, values.get()) == 1;
  return Pkey(made ? key : nullptr);
}

// d mod (prime - 1), which OpenSSH does not store.
Bignum crt_exponent(const Bignum& d, const Bignum& prime) {
  const BignumContext scratch(BN_CTX_secure_new());
  const Bignum order(BN_secure_new());
  Bignum exponent(BN_secure_new());
  const bool found = d && prime && scratch && order && exponent &&
                     BN_sub(order.get(), prime.get(), BN_value_one()) == 1 &&
                     BN_mod(exponent.get(), d.get(), order.get(), scratch.get()) == 1;
  return found ? std::move(exponent) : nullptr;
}

Pkey read_rsa(const KeyForm& /*form*/, Reader& fields) {
  const Bignum n = read_number(fields);
  const Bignum e = read_number(fields);
  const Bignum d = read_number(fields);
  const Bignum qinv = read_number(fields);
  const Bignum p = read_number(fields);
  const Bignum q = read_number(fields);
  const Bignum dp = crt_exponent(d, p);
  const Bignum dq = crt_exponent(d, q);
  const Parameters list(OSSL_PARAM_BLD_new());
  const bool complete = push_number(list, OSSL_PKEY_PARAM_RSA_N, n) &&
                        push_number(list, OSSL_PKEY_PARAM_RSA_E, e) &&
                        push_number(list, OSSL_PKEY_PARAM_RSA_D, d) &&
                        push_number(list, OSSL_PKEY_PARAM_RSA_FACTOR1, p) &&
                        push_number(list, OSSL_PKEY_PARAM_RSA_FACTOR2, q) &&
                        push_number(list, OSSL_PKEY_PARAM_RSA_EXPONENT1, dp) &&
                        push_number(list, OSSL_PKEY_PARAM_RSA_EXPONENT2, dq) &&
                        push_number(list, OSSL_PKEY_PARAM_RSA_COEFFICIENT1, qinv);
  return complete ? key_from("RSA", list) : nullptr;
}

// "nistp256"
std::string_view curve_of(const KeyForm& form) {
  return form.name.substr(form.name.rfind('-') + 1);
}

Pkey read_ecdsa(const KeyForm& form, Reader& fields) {
  const std::string_view curve = fields.string();
  const std::string_view point = fields.string();
  const Bignum d = read_number(fields);
  const Parameters list(OSSL_PARAM_BLD_new());
  const bool complete =
      curve == curve_of(form) && push_number(list, OSSL_PKEY_PARAM_PRIV_KEY, d) &&
      OSSL_PARAM_BLD_push_utf8_string(list.get(), OSSL_PKEY_PARAM_GROUP_NAME, form.title, 0) == 1 &&
      OSSL_PARAM_BLD_push_octet_string(list.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(),
                                       point.size()) == 1;
  return complete ? key_from("EC", list) : nullptr;
}

// The point, and then the seed and the point again.
Pkey read_eddsa(const KeyForm& /*form*/, Reader& fields) {
  const std::string_view point = fields.string();
  const std::string_view pair = fields.string();
  if (pair.size() != 2 * kSeedSize || pair.substr(kSeedSize) != point) return nullptr;
  return Pkey(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, byte_data(pair), kSeedSize));
}

std::string rsa_public_fields(const KeyForm& /*form*/, std::string_view key) {
  const auto [n, e] = pair_in(key);
  return mpint(e) + mpint(n);
}

std::string ecdsa_public_fields(const KeyForm& form, std::string_view point) {
  return string(curve_of(form)) + string(point);
}

std::string eddsa_public_fields(const KeyForm& /*form*/, std::string_view point) {
  return string(point);
}

std::string ecdsa_signature_fields(std::string_view der) {
  const auto [r, s] = pair_in(der);
  return string(mpint(r) + mpint(s));
}

constexpr Family kRsaFamily{2, rsa_public_fields, read_rsa, string};
constexpr Family kEcdsaFamily{2, ecdsa_public_fields, read_ecdsa, ecdsa_signature_fields};
constexpr Family kEddsaFamily{1, eddsa_public_fields, read_eddsa, string};

constexpr SignatureForm kRsaSignatures[] = {
    {2, "rsa-sha2-256", Hash::kSha256}, {4, "rsa-sha2-512", Hash::kSha512}, {0, "", Hash::kSha1}};
template <Hash kHash>
constexpr SignatureForm kOnly[] = {{0, "", kHash}};

constexpr KeyForm kKeyForms[] = {
    {"ssh-rsa", "RSA", kRsaFamily, kRsaSignatures},
    {"ecdsa-sha2-nistp256", "P-256", kEcdsaFamily, kOnly<Hash::kSha256>},
    {"ecdsa-sha2-nistp384", "P-384", kEcdsaFamily, kOnly<Hash::kSha384>},
    {"ecdsa-sha2-nistp521", "P-521", kEcdsaFamily, kOnly<Hash::kSha512>},
    {"ssh-ed25519", "Ed25519", kEddsaFamily, kOnly<Hash::kNone>},
};

}  // namespace

const KeyForm* key_form_named(std::string_view name) {
  const KeyForm* form = std::ranges::find(kKeyForms, name, &KeyForm::name);
  return form != std::end(kKeyForms) ? form : nullptr;
}

Result<std::string> public_key_blob(std::string_view key_info) {
  const KeyType& type = *PUDICA_TRY(key_type_of_public_key(key_info));
  const std::string_view title = type.curve != nullptr ? type.curve : type.algorithm.name;
  const KeyForm* form = std::ranges::find(kKeyForms, title, &KeyForm::title);
  if (form == std::end(kKeyForms)) {
    return unsupported_key(cat("OpenSSH has no ", title, " keys; use an Ed25519 key"));
  }
  // A BIT STRING begins with its count of unused bits.
  const std::string_view bits = pair_in(key_info).second;
  if (!bits.starts_with('\0')) return inconsistent_key("its public half is not well formed");
  return string(form->name) + form->family.public_fields(*form, bits.substr(1));
}

}  // namespace pudica::ssh
