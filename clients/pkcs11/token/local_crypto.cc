#include "pkcs11/token/local_crypto.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/rsa.h>

#include <array>
#include <vector>

#include "shared/secrets/secret.h"

namespace pudica::pkcs11 {
namespace {

bool set_padding(EVP_PKEY_CTX* context, Scheme scheme, const PaddingParameters& padding) {
  if (scheme == Scheme::kEcdsa) return true;
  if (scheme == Scheme::kRawRsa) return EVP_PKEY_CTX_set_rsa_padding(context, RSA_NO_PADDING) == 1;
  const EVP_MD* digest = digest_of(padding.hash);
  if (scheme == Scheme::kPkcs1) {
    return digest == nullptr || EVP_PKEY_CTX_set_signature_md(context, digest) == 1;
  }
  if (scheme == Scheme::kPss) {
    return EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) == 1 &&
           EVP_PKEY_CTX_set_signature_md(context, digest) == 1 &&
           EVP_PKEY_CTX_set_rsa_mgf1_md(context, digest_of(padding.mgf1_hash)) == 1 &&
           EVP_PKEY_CTX_set_rsa_pss_saltlen(context, static_cast<int>(padding.salt_length)) == 1;
  }
  std::string label = padding.oaep_label;
  const std::array parameters = {OSSL_PARAM_construct_octet_string(
                                     OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL, label.data(), label.size()),
                                 OSSL_PARAM_construct_end()};
  return EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_OAEP_PADDING) == 1 &&
         EVP_PKEY_CTX_set_rsa_oaep_md(context, digest) == 1 &&
         EVP_PKEY_CTX_set_rsa_mgf1_md(context, digest_of(padding.mgf1_hash)) == 1 &&
         (label.empty() || EVP_PKEY_CTX_set_params(context, parameters.data()) == 1);
}

Result<PkeyContext> prepare(int (*initialize)(EVP_PKEY_CTX*), const Key& key, Scheme scheme,
                            const PaddingParameters& padding) {
  PkeyContext context(EVP_PKEY_CTX_new(key.openssl_key(), nullptr));
  PUDICA_TRY(check_openssl(
      context && initialize(context.get()) == 1 && set_padding(context.get(), scheme, padding),
      "use a public key"));
  return context;
}

std::string ecdsa_to_der(std::string_view r_and_s) {
  const int half = static_cast<int>(r_and_s.size() / 2);
  const Owned<ECDSA_SIG, ECDSA_SIG_free> signature(ECDSA_SIG_new());
  if (!signature || ECDSA_SIG_set0(signature.get(), BN_bin2bn(byte_data(r_and_s), half, nullptr),
                                   BN_bin2bn(byte_data(r_and_s) + half, half, nullptr)) != 1) {
    return {};
  }
  return to_der(i2d_ECDSA_SIG, signature.get());
}

// Parameters for EVP_PKEY_fromdata. The numbers, which may be secret, lie in locked pages.
class KeyParameters {
 public:
  Result<> add_number(const Template& attributes, CK_ATTRIBUTE_TYPE type, const char* name) {
    constexpr size_t kMaxNumberSize = 2048;
    const std::string_view bytes = PUDICA_TRY(required_bytes(attributes, type));
    if (bytes.empty() || bytes.size() > kMaxNumberSize) {
      return failure(CKR_ATTRIBUTE_VALUE_INVALID, cat("the key's ", name, " is empty or too long"));
    }
    Secret& number = numbers_.emplace_back(bytes.size());
    std::copy(bytes.rbegin(), bytes.rend(), number.data());
    list_.push_back(OSSL_PARAM_construct_BN(name, number.data(), number.size()));
    return {};
  }

  void add_bytes(const char* name, unsigned type, std::string_view bytes) {
    Secret& copy = numbers_.emplace_back(Secret::copy_of(bytes));
    list_.push_back({name, type, copy.data(), copy.size(), OSSL_PARAM_UNMODIFIED});
  }

  Result<Pkey> build(const char* algorithm, bool is_private) {
    list_.push_back(OSSL_PARAM_construct_end());
    const PkeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, algorithm, nullptr));
    const int parts = is_private ? EVP_PKEY_KEYPAIR : EVP_PKEY_PUBLIC_KEY;
    EVP_PKEY* key = nullptr;
    if (!context || EVP_PKEY_fromdata_init(context.get()) != 1 ||
        EVP_PKEY_fromdata(context.get(), &key, parts, list_.data()) != 1) {
      return failure(CKR_ATTRIBUTE_VALUE_INVALID, "the key is not valid: " + openssl_reason());
    }
    return Pkey(key);
  }

 private:
  std::vector<Secret> numbers_;
  std::vector<OSSL_PARAM> list_;
};

Result<Pkey> rsa_from_template(const Template& attributes, bool is_private) {
  constexpr std::array<std::pair<CK_ATTRIBUTE_TYPE, const char*>, 8> kNumbers = {{
      {CKA_MODULUS, OSSL_PKEY_PARAM_RSA_N},
      {CKA_PUBLIC_EXPONENT, OSSL_PKEY_PARAM_RSA_E},
      {CKA_PRIVATE_EXPONENT, OSSL_PKEY_PARAM_RSA_D},
      {CKA_PRIME_1, OSSL_PKEY_PARAM_RSA_FACTOR1},
      {CKA_PRIME_2, OSSL_PKEY_PARAM_RSA_FACTOR2},
      {CKA_EXPONENT_1, OSSL_PKEY_PARAM_RSA_EXPONENT1},
      {CKA_EXPONENT_2, OSSL_PKEY_PARAM_RSA_EXPONENT2},
      {CKA_COEFFICIENT, OSSL_PKEY_PARAM_RSA_COEFFICIENT1},
  }};
  KeyParameters parameters;
  for (const auto& [type, name] : std::span(kNumbers).first(is_private ? kNumbers.size() : 2)) {
    PUDICA_TRY(parameters.add_number(attributes, type, name));
  }
  return parameters.build("RSA", is_private);
}

Result<Pkey> ec_from_template(const Template& attributes, bool is_private) {
  const Curve* curve = find_curve(PUDICA_TRY(required_bytes(attributes, CKA_EC_PARAMS)));
  if (curve == nullptr) return failure(CKR_CURVE_NOT_SUPPORTED, "use P-256 or P-384, by name");
  KeyParameters parameters;
  parameters.add_bytes(OSSL_PKEY_PARAM_GROUP_NAME, OSSL_PARAM_UTF8_STRING, curve->openssl_name);
  if (is_private) {
    PUDICA_TRY(parameters.add_number(attributes, CKA_VALUE, OSSL_PKEY_PARAM_PRIV_KEY));
  } else {
    // The standard wraps the point in an OCTET STRING, and some programs do not.
    std::string_view point = PUDICA_TRY(required_bytes(attributes, CKA_EC_POINT));
    if (point.size() == 2 * curve->size + 3) point.remove_prefix(2);
    parameters.add_bytes(OSSL_PKEY_PARAM_PUB_KEY, OSSL_PARAM_OCTET_STRING, point);
  }
  return parameters.build("EC", is_private);
}

}  // namespace

Result<> verify(const Key& key, Scheme scheme, const PaddingParameters& padding,
                std::string_view input, std::string_view signature) {
  if (signature.size() != key.public_key.signature_size()) {
    return failure(CKR_SIGNATURE_LEN_RANGE, "the signature's length does not fit the key");
  }
  const PkeyContext context = PUDICA_TRY(prepare(EVP_PKEY_verify_init, key, scheme, padding));
  const std::string encoded =
      scheme == Scheme::kEcdsa ? ecdsa_to_der(signature) : std::string(signature);
  if (EVP_PKEY_verify(context.get(), byte_data(encoded), encoded.size(), byte_data(input),
                      input.size()) != 1) {
    return failure(CKR_SIGNATURE_INVALID, "the signature does not match");
  }
  return {};
}

Result<std::string> encrypt(const Key& key, Scheme scheme, const PaddingParameters& padding,
                            std::string_view input) {
  const PkeyContext context = PUDICA_TRY(prepare(EVP_PKEY_encrypt_init, key, scheme, padding));
  size_t size = key.public_key.modulus.size();
  std::string ciphertext(size, '\0');
  PUDICA_TRY(check_openssl(EVP_PKEY_encrypt(context.get(), writable_data(ciphertext), &size,
                                            byte_data(input), input.size()) == 1,
                           "encrypt"));
  return ciphertext;
}

Result<Pkey> key_from_template(const Template& attributes, bool is_private) {
  const CK_KEY_TYPE type = PUDICA_TRY(required_number(attributes, CKA_KEY_TYPE));
  if (type == CKK_RSA) return rsa_from_template(attributes, is_private);
  if (type == CKK_EC) return ec_from_template(attributes, is_private);
  return failure(CKR_ATTRIBUTE_VALUE_INVALID, "the token holds RSA and EC keys only");
}

}  // namespace pudica::pkcs11
