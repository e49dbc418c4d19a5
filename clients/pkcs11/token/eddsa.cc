#include "pkcs11/token/eddsa.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>

#include <array>

#include "pkcs11/token/der_reader.h"
#include "pkcs11/token/key_builder.h"
#include "shared/base/request_limit.h"
#include "shared/base/text.h"
#include "shared/key_types/der.h"
#include "shared/key_types/eddsa.h"

namespace pudica::pkcs11 {
namespace {

constexpr size_t kEd25519KeySize = 32;  // of a point, and of a seed
// A PrintableString. The standard gives RFC 8032's three schemes to a curve that is named so.
constexpr std::string_view kEdwards25519 =
    "\x13\x0c"
    "edwards25519";

// The rest of a request has the key's ID and uid, and the context.
constexpr size_t kLongestMessageToSign = kMaxRequestBytes - 512;
constexpr size_t kLongestMessageToVerify = size_t{1} << 30;

Result<MechanismParameters> parse_eddsa(Hash /*hash*/, const CK_MECHANISM& given) {
  if (given.pParameter == nullptr || given.ulParameterLen == 0) return MechanismParameters{};
  const auto eddsa = PUDICA_TRY(read_parameters<CK_EDDSA_PARAMS>(given));
  if (eddsa.ulContextDataLen > kLongestEddsaContext ||
      (eddsa.pContextData == nullptr && eddsa.ulContextDataLen != 0)) {
    return bad_parameters(cat("the context is null or has over ", kLongestEddsaContext, " bytes"));
  }
  return MechanismParameters{
      .prehash = eddsa.phFlag != CK_FALSE ? Hash::kSha512 : Hash::kNone,
      .context = std::string(PUDICA_TRY(bytes_at(eddsa.pContextData, eddsa.ulContextDataLen)))};
}

bool is_prehashed(const Context& context) { return context.parameters.prehash != Hash::kNone; }
bool is_plain(const Context& context) {
  return !is_prehashed(context) && context.parameters.context.empty();
}

// An older OpenSSL would pass over the scheme's name, and take a plain signature for the other.
Result<> check_eddsa_scheme(const Context& context) {
  constexpr unsigned long kFirstWithAllSchemes = 0x30400000;
  if (context.function != CKF_VERIFY || is_plain(context) ||
      OpenSSL_version_num() >= kFirstWithAllSchemes) {
    return {};
  }
  return bad_parameters(cat("this module signs Ed25519ph and Ed25519ctx but cannot verify them; ",
                            "build it with OpenSSL 3.4 or later, not ",
                            OpenSSL_version(OPENSSL_VERSION_STRING)));
}

SizeRange eddsa_input_size(const Context& context) {
  return {0, context.function == CKF_SIGN ? kLongestMessageToSign : kLongestMessageToVerify};
}

Result<std::string> sign_eddsa(const Context& context, std::string_view input, Service& service) {
  const SignOptions options{
      .input = is_prehashed(context) ? api::SignRequest::kDigest : api::SignRequest::kData,
      .ed25519ph = is_prehashed(context),
      .ed25519_context = context.parameters.context};
  return service.sign(context.record, options, input);
}

Result<> verify_eddsa(const Context& context, std::string_view input, std::string_view signature) {
  if (is_plain(context)) return context.openssl_key.verify_message(input, signature);
  std::string scheme = is_prehashed(context) ? "Ed25519ph" : "Ed25519ctx";
  std::string text = context.parameters.context;
  const std::array settings{
      OSSL_PARAM_construct_utf8_string("instance", scheme.data(), scheme.size()),
      OSSL_PARAM_construct_octet_string("context-string", text.data(), text.size()),
      OSSL_PARAM_construct_end()};
  const auto setup = [&](EVP_PKEY_CTX* openssl) {
    return EVP_PKEY_CTX_set_params(openssl, settings.data()) == 1;
  };
  return is_prehashed(context) ? context.openssl_key.verify(input, signature, setup)
                               : context.openssl_key.verify_message(input, signature, setup);
}

constexpr MechanismFamily kEddsaFamily{
    .for_longer_input =
        "; Ed25519ph, which phFlag in CK_EDDSA_PARAMS selects, takes a message of any size",
    .parse_parameters = parse_eddsa,
    .check_parameters = check_eddsa_scheme,
    .input_size = eddsa_input_size,
    .ask_daemon = sign_eddsa,
    .verify = verify_eddsa,
};

constexpr std::array kEddsaMechanisms =
    std::to_array<Mechanism>({{CKM_EDDSA, kSignAndVerify, &kEddsaFamily}});

constexpr std::array<CK_ATTRIBUTE_TYPE, 1> kEddsaSecrets = {CKA_VALUE};

// Version 3.0 has a point in DER, which most programs take to mean an OCTET STRING and some a BIT
// STRING. Version 3.1 has it bare. Only the first form is one that they all read.
std::optional<ParsedKey> parse_edwards_key(const KeyType& type, std::string_view point) {
  if (point.size() != kEd25519KeySize) return std::nullopt;
  return ParsedKey{.bits = type.bits,
                   .signature_size = 2 * kEd25519KeySize,
                   .attributes = {{CKA_EC_PARAMS, std::string(kEdwards25519)},
                                  {CKA_EC_POINT, octet_string(point)}},
                   .other_spellings = {{CKA_EC_PARAMS, std::string(kEddsa.oid)},
                                       {CKA_EC_POINT, std::string(point)},
                                       {CKA_EC_POINT, der::bit_string(point)}}};
}

Result<const KeyType*> edwards_curve_in(const Template& attributes) {
  const std::string_view parameters = PUDICA_TRY(required_bytes(attributes, CKA_EC_PARAMS));
  if (parameters != kEdwards25519 && parameters != kEddsa.oid) {
    return failure(CKR_CURVE_NOT_SUPPORTED,
                   "use Ed25519, by its OID or as the printable string edwards25519");
  }
  return key_type_of_identifier(kEddsa.oid, "");
}

Result<Pkey> edwards_from_template(const Template& attributes, bool is_private) {
  PUDICA_TRY(edwards_curve_in(attributes));
  std::string_view key =
      PUDICA_TRY(required_bytes(attributes, is_private ? CKA_VALUE : CKA_EC_POINT));
  if (!is_private && key.size() > kEd25519KeySize) {
    const std::string_view point = key.substr(key.size() - kEd25519KeySize);
    if (key == octet_string(point) || key == der::bit_string(point)) key = point;
  }
  if (key.size() != kEd25519KeySize) {
    return failure(CKR_ATTRIBUTE_VALUE_INVALID,
                   cat("an Ed25519 key's ", is_private ? "seed" : "point", " has ", kEd25519KeySize,
                       " bytes, not ", key.size()));
  }
  KeyBuilder builder;
  builder.add_bytes(is_private ? OSSL_PKEY_PARAM_PRIV_KEY : OSSL_PKEY_PARAM_PUB_KEY,
                    OSSL_PARAM_OCTET_STRING, key);
  return builder.build("ED25519", is_private);
}

}  // namespace

constexpr KeyAlgorithm kEddsaKeys{
    .shared = kEddsa,
    .key_type = CKK_EC_EDWARDS,
    .generator = CKM_EC_EDWARDS_KEY_PAIR_GEN,
    .mechanisms = kEddsaMechanisms,
    .mechanism_flags = CKF_EC_F_P | CKF_EC_OID | CKF_EC_CURVENAME | CKF_EC_COMPRESS,
    .least_reported_bits = 255,  // The standard counts the field's, and other tokens the key's 256.
    .secret_attributes = kEddsaSecrets,
    .parse = parse_edwards_key,
    .type_to_generate = edwards_curve_in,
    .from_template = edwards_from_template,
};

}  // namespace pudica::pkcs11
