#include "cli/softhsm/contents.h"

#include <nss/pkcs11t.h>
#include <openssl/core_names.h>
#include <openssl/param_build.h>

#include <algorithm>
#include <array>
#include <vector>

#include "shared/base/text.h"
#include "shared/key_files/key_info.h"
#include "shared/key_types/fields.h"
#include "shared/key_types/table.h"

namespace pudica::cli::softhsm {
namespace {

constexpr size_t kMarkSize = 24;
constexpr size_t kLongestNumber = 2048;  // SoftHSM's RSA ends at 16,384 bits.

constexpr std::array<std::pair<uint64_t, const char*>, 8> kRsaNumbers{{
    {CKA_MODULUS, OSSL_PKEY_PARAM_RSA_N},
    {CKA_PUBLIC_EXPONENT, OSSL_PKEY_PARAM_RSA_E},
    {CKA_PRIVATE_EXPONENT, OSSL_PKEY_PARAM_RSA_D},
    {CKA_PRIME_1, OSSL_PKEY_PARAM_RSA_FACTOR1},
    {CKA_PRIME_2, OSSL_PKEY_PARAM_RSA_FACTOR2},
    {CKA_EXPONENT_1, OSSL_PKEY_PARAM_RSA_EXPONENT1},
    {CKA_EXPONENT_2, OSSL_PKEY_PARAM_RSA_EXPONENT2},
    {CKA_COEFFICIENT, OSSL_PKEY_PARAM_RSA_COEFFICIENT1},
}};

// SoftHSM files all of these under CKK_EC_EDWARDS. CKA_EC_PARAMS is the OID or the name, in DER.
struct EdwardsCurve {
  const char* algorithm;
  std::string_view oid;
  std::string_view name;
};
constexpr std::array kEdwardsCurves{
    EdwardsCurve{"X25519", "\x06\x03\x2b\x65\x6e", "curve25519"},
    EdwardsCurve{"X448", "\x06\x03\x2b\x65\x6f", "curve448"},
    EdwardsCurve{"ED25519", "\x06\x03\x2b\x65\x70", "edwards25519"},
    EdwardsCurve{"ED448", "\x06\x03\x2b\x65\x71", "edwards448"},
};

std::string name_of_key_type(uint64_t type) {
  switch (type) {
    case CKK_DSA:
      return "DSA";
    case CKK_DH:
      return "DH";
    case CKK_GOSTR3410:
      return "GOST";
    default:
      return cat("CKA_KEY_TYPE ", type);
  }
}

std::string end_of(std::string_view number) {
  return std::string(number.substr(number.size() - std::min(number.size(), kMarkSize)));
}

Result<Pkey> rsa_key_in(const ObjectFile& file, const TokenKey& token_key) {
  const Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free> builder(OSSL_PARAM_BLD_new());
  std::vector<Bignum> numbers;  // The builder only points to them.
  for (const auto& [type, name] : kRsaNumbers) {
    const Secret bytes = PUDICA_TRY(token_key.read(file, type));
    if (bytes.size() > kLongestNumber) return damaged_file("a number is too long");
    if (bytes.empty()) {
      return unsupported_key(
          "the RSA key was stored without its primes or their CRT values; import the file that it "
          "came from, or make a new key");
    }
    const Bignum& number = numbers.emplace_back(BN_secure_new());
    PUDICA_TRY(check_openssl(
        builder && number &&
            BN_bin2bn(bytes.data(), static_cast<int>(bytes.size()), number.get()) != nullptr &&
            OSSL_PARAM_BLD_push_BN(builder.get(), name, number.get()) == 1,
        "read a number"));
  }
  const Owned<OSSL_PARAM, OSSL_PARAM_free> list(OSSL_PARAM_BLD_to_param(builder.get()));
  const PkeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, "RSA", nullptr));
  EVP_PKEY* key = nullptr;
  if (!list || !context || EVP_PKEY_fromdata_init(context.get()) != 1 ||
      EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_KEYPAIR, list.get()) != 1) {
    return damaged_file("its numbers make no key");
  }
  return Pkey(key);
}

// As der.h would write it, but into a Secret.
void append_element(Secret& out, int tag, int tag_class, std::string_view contents) {
  std::array<uint8_t, 8> header{};
  uint8_t* end = header.data();
  ASN1_put_object(&end, tag == V_ASN1_OCTET_STRING ? 0 : 1, static_cast<int>(contents.size()), tag,
                  tag_class);
  out.append(as_view(header.data(), end - header.data()));
  out.append(contents);
}

// By way of SEC1, from which OpenSSL takes a curve in any form, and works out the point.
Result<Pkey> ec_key_in(const ObjectFile& file, const TokenKey& token_key) {
  Secret fields = Secret::copy_of("\x02\x01\x01");
  append_element(fields, V_ASN1_OCTET_STRING, V_ASN1_UNIVERSAL,
                 PUDICA_TRY(token_key.read(file, CKA_VALUE)).view());
  append_element(fields, 0, V_ASN1_CONTEXT_SPECIFIC,
                 PUDICA_TRY(token_key.read(file, CKA_EC_PARAMS)).view());
  if (fields.size() > kLongestNumber) return damaged_file("a number is too long");
  Secret sec1;
  append_element(sec1, V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL, fields.view());
  const uint8_t* cursor = sec1.data();
  Pkey key(d2i_PrivateKey(EVP_PKEY_EC, nullptr, &cursor, static_cast<int>(sec1.size())));
  if (key) return key;
  return foreign_type_of_sec1(sec1.view()).value_or(damaged_file("its numbers make no key"));
}

Result<Pkey> edwards_key_in(const ObjectFile& file, const TokenKey& token_key) {
  const Secret parameters = PUDICA_TRY(token_key.read(file, CKA_EC_PARAMS));
  const auto* curve = std::ranges::find_if(kEdwardsCurves, [&](const EdwardsCurve& each) {
    return parameters.view() == each.oid || parameters.view().ends_with(each.name);
  });
  if (curve == kEdwardsCurves.end()) return not_offered("curve", "an unknown Edwards curve");
  const Secret seed = PUDICA_TRY(token_key.read(file, CKA_VALUE));
  Pkey key(EVP_PKEY_new_raw_private_key_ex(nullptr, curve->algorithm, nullptr, seed.data(),
                                           seed.size()));
  if (!key) return damaged_file("its private value has the wrong size");
  return key;
}

}  // namespace

Result<Object> describe(const ObjectFile& file, const TokenKey& token_key) {
  const auto public_bytes = [&](uint64_t type) -> Result<std::string> {
    return std::string(PUDICA_TRY(token_key.read(file, type)).view());
  };
  Object object;
  object.label = PUDICA_TRY(public_bytes(CKA_LABEL));
  object.id = PUDICA_TRY(public_bytes(CKA_ID));
  switch (PUDICA_TRY(file.number(CKA_CLASS))) {
    case CKO_PRIVATE_KEY:
      object.object_class = ObjectClass::kPrivateKey;
      object.signs = PUDICA_TRY(file.flag(CKA_SIGN));
      // Templates ask for decryption with any key, and SoftHSM does it with RSA alone.
      object.decrypts =
          PUDICA_TRY(file.flag(CKA_DECRYPT)) && PUDICA_TRY(file.number(CKA_KEY_TYPE)) == CKK_RSA;
      object.asks_for_pin = PUDICA_TRY(file.flag(CKA_ALWAYS_AUTHENTICATE));
      object.lists_mechanisms = file.lists_mechanisms(CKA_ALLOWED_MECHANISMS);
      break;
    case CKO_CERTIFICATE:
      object.object_class = ObjectClass::kCertificate;
      object.trusted = PUDICA_TRY(file.flag(CKA_TRUSTED));
      if (PUDICA_TRY(file.number(CKA_CERTIFICATE_TYPE)) == CKC_X_509) {
        object.certificate = PUDICA_TRY(public_bytes(CKA_VALUE));
      }
      break;
    case CKO_PUBLIC_KEY:
      object.object_class = ObjectClass::kPublicKey;
      object.public_mark = end_of(PUDICA_TRY(public_bytes(
          PUDICA_TRY(file.number(CKA_KEY_TYPE)) == CKK_RSA ? CKA_MODULUS : CKA_EC_POINT)));
      break;
    case CKO_SECRET_KEY:
      object.object_class = ObjectClass::kSecretKey;
      break;
    default:
      break;
  }
  return object;
}

Result<Pkey> private_key_in(const ObjectFile& file, const TokenKey& token_key) {
  const uint64_t type = PUDICA_TRY(file.number(CKA_KEY_TYPE));
  if (type == CKK_RSA) return rsa_key_in(file, token_key);
  if (type == CKK_EC) return ec_key_in(file, token_key);
  if (type == CKK_EC_EDWARDS) return edwards_key_in(file, token_key);
  return not_offered("algorithm", name_of_key_type(type));
}

std::string public_mark_of(const EVP_PKEY* key) {
  Bignum number = number_in(key, OSSL_PKEY_PARAM_RSA_N);
  if (!number) number = number_in(key, OSSL_PKEY_PARAM_EC_PUB_Y);
  std::string bytes(kLongestNumber, '\0');
  size_t size = bytes.size();
  const bool found = number ? BN_bn2binpad(number.get(), writable_data(bytes), kLongestNumber) >= 0
                            : EVP_PKEY_get_raw_public_key(key, writable_data(bytes), &size) == 1;
  return found ? end_of(as_view(bytes.data(), size)) : "";
}

}  // namespace pudica::cli::softhsm
