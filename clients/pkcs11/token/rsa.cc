#include "pkcs11/token/rsa.h"

#include <openssl/core_names.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "pkcs11/token/der_reader.h"
#include "pkcs11/token/hashes.h"
#include "pkcs11/token/key_builder.h"
#include "shared/base/text.h"
#include "shared/key_types/der.h"
#include "shared/key_types/rsa.h"

namespace pudica::pkcs11 {
namespace {

constexpr size_t kPkcs1Overhead = 11;
constexpr size_t kShortestModulus = 32;  // It has room for the padding of PKCS#1 v1.5.

Result<MechanismParameters> with_hashes(CK_MECHANISM_TYPE mechanism, CK_RSA_PKCS_MGF_TYPE mgf1) {
  const auto* hash = std::ranges::find(kHashes, mechanism, &HashNames::mechanism);
  const auto* mask = std::ranges::find(kHashes, mgf1, &HashNames::mgf1);
  if (hash == kHashes.end() || mask == kHashes.end()) {
    return bad_parameters("the hash and that of MGF1 must be SHA-1 or SHA-2");
  }
  return MechanismParameters{.hash = hash->hash, .mgf1_hash = mask->hash};
}

Result<MechanismParameters> parse_pss(Hash hash, const CK_MECHANISM& given) {
  const auto pss = PUDICA_TRY(read_parameters<CK_RSA_PKCS_PSS_PARAMS>(given));
  MechanismParameters padding = PUDICA_TRY(with_hashes(pss.hashAlg, pss.mgf));
  if (hash != Hash::kNone && hash != padding.hash) {
    return bad_parameters("hashAlg is not the mechanism's hash");
  }
  padding.salt_length = std::min<CK_ULONG>(pss.sLen, UINT32_MAX);
  return padding;
}

Result<MechanismParameters> parse_oaep(Hash /*hash*/, const CK_MECHANISM& given) {
  constexpr size_t kMaxLabelSize = 65536;
  const auto oaep = PUDICA_TRY(read_parameters<CK_RSA_PKCS_OAEP_PARAMS>(given));
  MechanismParameters padding = PUDICA_TRY(with_hashes(oaep.hashAlg, oaep.mgf));
  if (oaep.ulSourceDataLen == 0) return padding;
  if (oaep.source != CKZ_DATA_SPECIFIED || oaep.pSourceData == nullptr ||
      oaep.ulSourceDataLen > kMaxLabelSize) {
    return bad_parameters("OAEP's label must be CKZ_DATA_SPECIFIED, with at most 64 KiB");
  }
  padding.oaep_label = as_view(oaep.pSourceData, oaep.ulSourceDataLen);
  return padding;
}

const std::string& modulus_of(const Context& context) {
  return context.public_key.attributes.at(CKA_MODULUS);
}

bool set_hashes(EVP_PKEY_CTX* openssl, int (*set_hash)(EVP_PKEY_CTX*, const EVP_MD*),
                const MechanismParameters& padding) {
  return set_hash(openssl, Digest::of(padding.hash).algorithm) == 1 &&
         EVP_PKEY_CTX_set_rsa_mgf1_md(openssl, Digest::of(padding.mgf1_hash).algorithm) == 1;
}

Result<std::string> below_modulus(const Context& context, std::string input) {
  input.insert(0, modulus_of(context).size() - input.size(), '\0');
  if (input < modulus_of(context)) return input;
  return failure(context.function == CKF_DECRYPT ? CKR_ENCRYPTED_DATA_INVALID : CKR_DATA_INVALID,
                 "the input is not below the modulus");
}

// With no hash, the input is a DigestInfo.
Result<std::string> sign_pkcs1(const Context& context, std::string_view input, Service& service) {
  SignOptions options{.hash = context.parameters.hash, .padding = api::Padding::kPkcs1};
  if (options.hash == Hash::kNone) options.input = api::SignRequest::kDigestInfo;
  return service.sign(context.record, options, input);
}

Result<> verify_pkcs1(const Context& context, std::string_view input, std::string_view signature) {
  const Hash hash = context.parameters.hash;
  return context.openssl_key.verify(
      cat(hash != Hash::kNone ? Digest::of(hash).info_prefix : "", input), signature);
}

constexpr MechanismFamily kPkcs1{
    .why_no_decryption = "Pudica leaves out PKCS#1 v1.5 decryption; use OAEP, or ECDHE in TLS",
    .input_size =
        [](const Context& context) {
          return SizeRange{0, modulus_of(context).size() - kPkcs1Overhead};
        },
    .ask_daemon = sign_pkcs1,
    .verify = verify_pkcs1,
    .encrypt = [](const Context& context,
                  std::string_view input) { return context.openssl_key.encrypt(input); },
};

Result<> check_room_for_pss(const Context& context) {
  const size_t needed =
      Digest::of(context.parameters.hash).size + context.parameters.salt_length + 2;
  if (needed <= (context.public_key.bits + 6) / 8) return {};
  return bad_parameters("the key has no room for this hash and salt");
}

SizeRange pss_input_size(const Context& context) {
  const size_t size = Digest::of(context.parameters.hash).size;
  return {size, size};
}

Result<std::string> sign_pss(const Context& context, std::string_view digest, Service& service) {
  const SignOptions options{.hash = context.parameters.hash,
                            .padding = api::Padding::kPss,
                            .salt_length = context.parameters.salt_length,
                            .mgf1_hash = context.parameters.mgf1_hash};
  return service.sign(context.record, options, digest);
}

Result<> verify_pss(const Context& context, std::string_view digest, std::string_view signature) {
  return context.openssl_key.verify(digest, signature, [&](EVP_PKEY_CTX* openssl) {
    const int salt_length = static_cast<int>(context.parameters.salt_length);
    return EVP_PKEY_CTX_set_rsa_padding(openssl, RSA_PKCS1_PSS_PADDING) == 1 &&
           set_hashes(openssl, EVP_PKEY_CTX_set_signature_md, context.parameters) &&
           EVP_PKEY_CTX_set_rsa_pss_saltlen(openssl, salt_length) == 1;
  });
}

constexpr MechanismFamily kPss{
    .parse_parameters = parse_pss,
    .check_parameters = check_room_for_pss,
    .input_size = pss_input_size,
    .ask_daemon = sign_pss,
    .verify = verify_pss,
};

size_t oaep_overhead(const Context& context) {
  return 2 * Digest::of(context.parameters.hash).size + 2;
}

Result<> check_room_for_oaep(const Context& context) {
  if (oaep_overhead(context) <= modulus_of(context).size()) return {};
  return failure(CKR_KEY_SIZE_RANGE, "the key is too small for OAEP with this hash");
}

SizeRange oaep_size(const Context& context, bool of_plaintext) {
  const size_t size = modulus_of(context).size();
  return of_plaintext ? SizeRange{0, size - oaep_overhead(context)} : SizeRange{size, size};
}

Result<std::string> prepare_oaep(const Context& context, std::string input) {
  if (context.function == CKF_ENCRYPT) return input;
  return below_modulus(context, std::move(input));
}

Result<std::string> decrypt_oaep(const Context& context, std::string_view input, Service& service) {
  return service.decrypt(context.record, context.parameters, input);
}

Result<std::string> encrypt_oaep(const Context& context, std::string_view input) {
  std::string label = context.parameters.oaep_label;
  const std::array parameters = {OSSL_PARAM_construct_octet_string(
                                     OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL, label.data(), label.size()),
                                 OSSL_PARAM_construct_end()};
  return context.openssl_key.encrypt(input, [&](EVP_PKEY_CTX* openssl) {
    return EVP_PKEY_CTX_set_rsa_padding(openssl, RSA_PKCS1_OAEP_PADDING) == 1 &&
           set_hashes(openssl, EVP_PKEY_CTX_set_rsa_oaep_md, context.parameters) &&
           (label.empty() || EVP_PKEY_CTX_set_params(openssl, parameters.data()) == 1);
  });
}

constexpr MechanismFamily kOaep{
    .use = Use::kDecrypt,
    .parse_parameters = parse_oaep,
    .check_parameters = check_room_for_oaep,
    .input_size =
        [](const Context& context) { return oaep_size(context, context.function == CKF_ENCRYPT); },
    .prepare_input = prepare_oaep,
    .output_size =
        [](const Context& context) { return oaep_size(context, context.function == CKF_DECRYPT); },
    .ask_daemon = decrypt_oaep,
    .encrypt = encrypt_oaep,
};

SizeRange raw_input_size(const Context& context) {
  const size_t size = modulus_of(context).size();
  return {context.function == CKF_DECRYPT ? size : 0, size};
}

bool set_no_padding(EVP_PKEY_CTX* openssl) {
  return EVP_PKEY_CTX_set_rsa_padding(openssl, RSA_NO_PADDING) == 1;
}

Result<std::string> ask_raw(const Context& context, std::string_view input, Service& service) {
  return service.raw_rsa(context.record, input);
}

Result<> verify_raw(const Context& context, std::string_view input, std::string_view signature) {
  return context.openssl_key.verify(input, signature, set_no_padding);
}

Result<std::string> encrypt_raw(const Context& context, std::string_view input) {
  return context.openssl_key.encrypt(input, set_no_padding);
}

constexpr MechanismFamily kRawRsa{
    .use = Use::kRaw,
    .input_size = raw_input_size,
    .prepare_input = below_modulus,
    .ask_daemon = ask_raw,
    .verify = verify_raw,
    .encrypt = encrypt_raw,
};

constexpr std::array kRsaMechanisms = std::to_array<Mechanism>({
    {CKM_RSA_PKCS, kSignAndVerify | CKF_ENCRYPT, &kPkcs1},
    {CKM_SHA1_RSA_PKCS, kSignAndVerify, &kPkcs1, Hash::kSha1},
    {CKM_SHA224_RSA_PKCS, kSignAndVerify, &kPkcs1, Hash::kSha224},
    {CKM_SHA256_RSA_PKCS, kSignAndVerify, &kPkcs1, Hash::kSha256},
    {CKM_SHA384_RSA_PKCS, kSignAndVerify, &kPkcs1, Hash::kSha384},
    {CKM_SHA512_RSA_PKCS, kSignAndVerify, &kPkcs1, Hash::kSha512},
    {CKM_RSA_PKCS_PSS, kSignAndVerify, &kPss},
    {CKM_SHA1_RSA_PKCS_PSS, kSignAndVerify, &kPss, Hash::kSha1},
    {CKM_SHA224_RSA_PKCS_PSS, kSignAndVerify, &kPss, Hash::kSha224},
    {CKM_SHA256_RSA_PKCS_PSS, kSignAndVerify, &kPss, Hash::kSha256},
    {CKM_SHA384_RSA_PKCS_PSS, kSignAndVerify, &kPss, Hash::kSha384},
    {CKM_SHA512_RSA_PKCS_PSS, kSignAndVerify, &kPss, Hash::kSha512},
    {CKM_RSA_PKCS_OAEP, CKF_ENCRYPT | CKF_DECRYPT, &kOaep},
    {CKM_RSA_X_509, kSignAndVerify | CKF_ENCRYPT | CKF_DECRYPT, &kRawRsa},
});

constexpr std::array kRsaSecrets =
    std::to_array<CK_ATTRIBUTE_TYPE>({CKA_PRIVATE_EXPONENT, CKA_PRIME_1, CKA_PRIME_2,
                                      CKA_EXPONENT_1, CKA_EXPONENT_2, CKA_COEFFICIENT});

std::optional<ParsedKey> parse_rsa_key(const KeyType& /*type*/, std::string_view key) {
  const std::vector<DerElement> numbers = members_of(key);
  if (numbers.size() != 2) return std::nullopt;
  const std::string modulus(der::without_leading_zeros(numbers[0].content));
  const std::string exponent(der::without_leading_zeros(numbers[1].content));
  if (modulus.size() < kShortestModulus) return std::nullopt;
  const size_t bits = 8 * modulus.size() - std::countl_zero(byte_data(modulus)[0]);
  return ParsedKey{.bits = bits,
                   .signature_size = modulus.size(),
                   .attributes = {{CKA_MODULUS, modulus},
                                  {CKA_PUBLIC_EXPONENT, exponent},
                                  {CKA_MODULUS_BITS, encode_number(bits)}}};
}

Result<const KeyType*> size_in(const Template& attributes) {
  const CK_ULONG bits = PUDICA_TRY(required_number(attributes, CKA_MODULUS_BITS));
  std::vector<std::string> offered;
  for (const KeyType* type : kRsaKeys.types()) {
    if (type->bits == bits) return type;
    offered.push_back(cat(type->bits));
  }
  return failure(CKR_KEY_SIZE_RANGE, cat("a new RSA key has ", alternatives(offered), " bits"));
}

Result<const KeyType*> rsa_type_to_generate(const Template& attributes) {
  const KeyType* type = PUDICA_TRY(size_in(attributes));
  const auto exponent = bytes_in(attributes, CKA_PUBLIC_EXPONENT);
  if (exponent && to_hex(der::without_leading_zeros(*exponent)) != "010001") {
    return failure(CKR_ATTRIBUTE_VALUE_INVALID, "a new RSA key has the exponent 65537");
  }
  return type;
}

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
  KeyBuilder builder;
  for (const auto& [type, name] : std::span(kNumbers).first(is_private ? kNumbers.size() : 2)) {
    PUDICA_TRY(builder.add_number(attributes, type, name));
  }
  Pkey key = PUDICA_TRY(builder.build("RSA", is_private));
  if (!is_private && std::cmp_less(EVP_PKEY_get_bits(key.get()), 8 * kShortestModulus)) {
    return failure(CKR_ATTRIBUTE_VALUE_INVALID, "the key is too small");
  }
  return key;
}

}  // namespace

constexpr KeyAlgorithm kRsaKeys{
    .shared = kRsa,
    .key_type = CKK_RSA,
    .generator = CKM_RSA_PKCS_KEY_PAIR_GEN,
    .mechanisms = kRsaMechanisms,
    .secret_attributes = kRsaSecrets,
    .parse = parse_rsa_key,
    .type_to_generate = rsa_type_to_generate,
    .from_template = rsa_from_template,
};

}  // namespace pudica::pkcs11
