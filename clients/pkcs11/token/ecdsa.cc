#include "pkcs11/token/ecdsa.h"

#include <openssl/core_names.h>

#include <array>

#include "pkcs11/token/der_reader.h"
#include "pkcs11/token/key_builder.h"
#include "shared/base/text.h"
#include "shared/key_types/der.h"
#include "shared/key_types/ecdsa.h"

namespace pudica::pkcs11 {
namespace {

constexpr size_t kLongestEcdsaInput = 1024;

Result<std::string> sign_ecdsa(const Context& context, std::string_view digest, Service& service) {
  return service.sign(context.record, {.ecdsa_encoding = api::EcdsaEncoding::kRaw}, digest);
}

Result<> verify_ecdsa(const Context& context, std::string_view digest, std::string_view r_and_s) {
  return context.openssl_key.verify(digest, der::ecdsa_signature(std::string(r_and_s)));
}

constexpr MechanismFamily kEcdsaFamily{
    .input_size =
        [](const Context&) {
          return SizeRange{1, kLongestEcdsaInput};
        },
    .ask_daemon = sign_ecdsa,
    .verify = verify_ecdsa,
};

constexpr std::array kEcdsaMechanisms = std::to_array<Mechanism>({
    {CKM_ECDSA, kSignAndVerify, &kEcdsaFamily},
    {CKM_ECDSA_SHA1, kSignAndVerify, &kEcdsaFamily, Hash::kSha1},
    {CKM_ECDSA_SHA224, kSignAndVerify, &kEcdsaFamily, Hash::kSha224},
    {CKM_ECDSA_SHA256, kSignAndVerify, &kEcdsaFamily, Hash::kSha256},
    {CKM_ECDSA_SHA384, kSignAndVerify, &kEcdsaFamily, Hash::kSha384},
    {CKM_ECDSA_SHA512, kSignAndVerify, &kEcdsaFamily, Hash::kSha512},
});

constexpr std::array<CK_ATTRIBUTE_TYPE, 1> kEcSecrets = {CKA_VALUE};

size_t coordinate_size(const KeyType& curve) { return (curve.bits + 7) / 8; }
size_t point_size(const KeyType& curve) { return 1 + 2 * coordinate_size(curve); }

std::optional<ParsedKey> parse_ec_key(const KeyType& curve, std::string_view point) {
  if (point.empty() || point.size() > point_size(curve)) return std::nullopt;
  return ParsedKey{.bits = curve.bits,
                   .signature_size = 2 * coordinate_size(curve),
                   .attributes = {{CKA_EC_PARAMS, std::string(curve.parameters)},
                                  {CKA_EC_POINT, octet_string(point)}},
                   .other_spellings = {{CKA_EC_POINT, std::string(point)}}};
}

Result<const KeyType*> curve_in(const Template& attributes) {
  const std::string_view parameters = PUDICA_TRY(required_bytes(attributes, CKA_EC_PARAMS));
  if (const KeyType* curve = key_type_of_identifier(kEcdsa.oid, parameters)) return curve;
  std::vector<std::string> offered;
  for (const KeyType* type : kEcdsaKeys.types()) offered.emplace_back(type->curve);
  return failure(CKR_CURVE_NOT_SUPPORTED, cat("use ", alternatives(offered), ", by name"));
}

Result<Pkey> ec_from_template(const Template& attributes, bool is_private) {
  const KeyType& curve = *PUDICA_TRY(curve_in(attributes));
  KeyBuilder builder;
  builder.add_bytes(OSSL_PKEY_PARAM_GROUP_NAME, OSSL_PARAM_UTF8_STRING, curve.curve);
  if (is_private) {
    PUDICA_TRY(builder.add_number(attributes, CKA_VALUE, OSSL_PKEY_PARAM_PRIV_KEY));
  } else {
    // Some programs leave the header out.
    std::string_view point = PUDICA_TRY(required_bytes(attributes, CKA_EC_POINT));
    if (point.size() > point_size(curve)) {
      const std::string_view bare = point.substr(point.size() - point_size(curve));
      if (point == octet_string(bare)) point = bare;
    }
    builder.add_bytes(OSSL_PKEY_PARAM_PUB_KEY, OSSL_PARAM_OCTET_STRING, point);
  }
  return builder.build("EC", is_private);
}

}  // namespace

constexpr KeyAlgorithm kEcdsaKeys{
    .shared = kEcdsa,
    .key_type = CKK_EC,
    .generator = CKM_EC_KEY_PAIR_GEN,
    .mechanisms = kEcdsaMechanisms,
    .mechanism_flags = CKF_EC_F_P | CKF_EC_NAMEDCURVE | CKF_EC_UNCOMPRESS,
    .secret_attributes = kEcSecrets,
    .parse = parse_ec_key,
    .type_to_generate = curve_in,
    .from_template = ec_from_template,
};

}  // namespace pudica::pkcs11
