#include "pkcs11/token/mechanism.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "shared/base/text.h"

namespace pudica::pkcs11 {
namespace {

constexpr std::array kMechanisms = std::to_array<Mechanism>({
    {CKM_RSA_PKCS, Scheme::kPkcs1},
    {CKM_SHA1_RSA_PKCS, Scheme::kPkcs1, Hash::kSha1},
    {CKM_SHA224_RSA_PKCS, Scheme::kPkcs1, Hash::kSha224},
    {CKM_SHA256_RSA_PKCS, Scheme::kPkcs1, Hash::kSha256},
    {CKM_SHA384_RSA_PKCS, Scheme::kPkcs1, Hash::kSha384},
    {CKM_SHA512_RSA_PKCS, Scheme::kPkcs1, Hash::kSha512},
    {CKM_RSA_PKCS_PSS, Scheme::kPss},
    {CKM_SHA1_RSA_PKCS_PSS, Scheme::kPss, Hash::kSha1},
    {CKM_SHA224_RSA_PKCS_PSS, Scheme::kPss, Hash::kSha224},
    {CKM_SHA256_RSA_PKCS_PSS, Scheme::kPss, Hash::kSha256},
    {CKM_SHA384_RSA_PKCS_PSS, Scheme::kPss, Hash::kSha384},
    {CKM_SHA512_RSA_PKCS_PSS, Scheme::kPss, Hash::kSha512},
    {CKM_RSA_PKCS_OAEP, Scheme::kOaep},
    {CKM_RSA_X_509, Scheme::kRawRsa},
    {CKM_ECDSA, Scheme::kEcdsa},
    {CKM_ECDSA_SHA1, Scheme::kEcdsa, Hash::kSha1},
    {CKM_ECDSA_SHA224, Scheme::kEcdsa, Hash::kSha224},
    {CKM_ECDSA_SHA256, Scheme::kEcdsa, Hash::kSha256},
    {CKM_ECDSA_SHA384, Scheme::kEcdsa, Hash::kSha384},
    {CKM_ECDSA_SHA512, Scheme::kEcdsa, Hash::kSha512},
    {CKM_SHA_1, Scheme::kDigest, Hash::kSha1},
    {CKM_SHA224, Scheme::kDigest, Hash::kSha224},
    {CKM_SHA256, Scheme::kDigest, Hash::kSha256},
    {CKM_SHA384, Scheme::kDigest, Hash::kSha384},
    {CKM_SHA512, Scheme::kDigest, Hash::kSha512},
    {CKM_RSA_PKCS_KEY_PAIR_GEN, Scheme::kNewRsa},
    {CKM_EC_KEY_PAIR_GEN, Scheme::kNewEc},
});

struct HashNames {
  Hash hash;
  CK_MECHANISM_TYPE mechanism;
  CK_RSA_PKCS_MGF_TYPE mgf1;
  const EVP_MD* (*digest)();
};

constexpr std::array<HashNames, 5> kHashes = {{
    {Hash::kSha1, CKM_SHA_1, CKG_MGF1_SHA1, EVP_sha1},
    {Hash::kSha224, CKM_SHA224, CKG_MGF1_SHA224, EVP_sha224},
    {Hash::kSha256, CKM_SHA256, CKG_MGF1_SHA256, EVP_sha256},
    {Hash::kSha384, CKM_SHA384, CKG_MGF1_SHA384, EVP_sha384},
    {Hash::kSha512, CKM_SHA512, CKG_MGF1_SHA512, EVP_sha512},
}};

Error bad_parameters(std::string message) {
  return failure(CKR_MECHANISM_PARAM_INVALID, std::move(message));
}

template <typename Parameters>
Result<Parameters> read_parameters(const CK_MECHANISM& given) {
  Parameters parameters{};
  if (given.pParameter == nullptr || given.ulParameterLen != sizeof parameters) {
    return bad_parameters("the mechanism's parameters are missing or have the wrong size");
  }
  std::memcpy(&parameters, given.pParameter, sizeof parameters);
  return parameters;
}

Result<PaddingParameters> with_hashes(CK_MECHANISM_TYPE mechanism, CK_RSA_PKCS_MGF_TYPE mgf1) {
  const auto* hash = std::ranges::find(kHashes, mechanism, &HashNames::mechanism);
  const auto* mask = std::ranges::find(kHashes, mgf1, &HashNames::mgf1);
  if (hash == kHashes.end() || mask == kHashes.end()) {
    return bad_parameters("the hash and that of MGF1 must be SHA-1 or SHA-2");
  }
  return PaddingParameters{.hash = hash->hash, .mgf1_hash = mask->hash};
}

Result<PaddingParameters> parse_pss(const Mechanism& mechanism, const CK_MECHANISM& given) {
  const auto pss = PUDICA_TRY(read_parameters<CK_RSA_PKCS_PSS_PARAMS>(given));
  PaddingParameters padding = PUDICA_TRY(with_hashes(pss.hashAlg, pss.mgf));
  if (mechanism.hash != Hash::kNone && mechanism.hash != padding.hash) {
    return bad_parameters("hashAlg is not the mechanism's hash");
  }
  padding.salt_length = std::min<CK_ULONG>(pss.sLen, UINT32_MAX);
  return padding;
}

Result<PaddingParameters> parse_oaep(const CK_MECHANISM& given) {
  constexpr size_t kMaxLabelSize = 65536;
  const auto oaep = PUDICA_TRY(read_parameters<CK_RSA_PKCS_OAEP_PARAMS>(given));
  PaddingParameters padding = PUDICA_TRY(with_hashes(oaep.hashAlg, oaep.mgf));
  if (oaep.ulSourceDataLen == 0) return padding;
  if (oaep.source != CKZ_DATA_SPECIFIED || oaep.pSourceData == nullptr ||
      oaep.ulSourceDataLen > kMaxLabelSize) {
    return bad_parameters("OAEP's label must be CKZ_DATA_SPECIFIED, with at most 64 KiB");
  }
  padding.oaep_label = as_view(oaep.pSourceData, oaep.ulSourceDataLen);
  return padding;
}

}  // namespace

CK_MECHANISM_INFO Mechanism::info() const {
  constexpr CK_FLAGS kSigns = CKF_SIGN | CKF_VERIFY;
  constexpr CK_FLAGS kCurves = CKF_EC_F_P | CKF_EC_NAMEDCURVE | CKF_EC_UNCOMPRESS;
  switch (scheme) {
    case Scheme::kPkcs1:
      return {1024, 4096, hash == Hash::kNone ? kSigns | CKF_ENCRYPT : kSigns};
    case Scheme::kPss:
      return {1024, 4096, kSigns};
    case Scheme::kOaep:
      return {1024, 4096, CKF_ENCRYPT | CKF_DECRYPT};
    case Scheme::kRawRsa:
      return {1024, 4096, kSigns | CKF_ENCRYPT | CKF_DECRYPT};
    case Scheme::kEcdsa:
      return {256, 384, kSigns | kCurves};
    case Scheme::kNewRsa:
      return {2048, 4096, CKF_GENERATE_KEY_PAIR};
    case Scheme::kNewEc:
      return {256, 384, CKF_GENERATE_KEY_PAIR | kCurves};
    case Scheme::kDigest:
      break;
  }
  return {0, 0, CKF_DIGEST};
}

std::span<const Mechanism> all_mechanisms() { return kMechanisms; }

Result<const Mechanism*> find_mechanism(CK_MECHANISM_TYPE type, CK_FLAGS functions) {
  const auto* mechanism = std::ranges::find(kMechanisms, type, &Mechanism::type);
  if (mechanism != kMechanisms.end() && (mechanism->info().flags & functions) != 0)
    return mechanism;
  return failure(CKR_MECHANISM_INVALID,
                 type == CKM_RSA_PKCS && functions == CKF_DECRYPT
                     ? "Pudica leaves out PKCS#1 v1.5 decryption; use OAEP, or ECDHE in TLS"
                     : cat("mechanism ", in_hex(type), " is not offered for this function"));
}

bool allows(const KeyRecord& key, const Mechanism& mechanism, CK_FLAGS functions) {
  const CK_FLAGS possible = mechanism.info().flags & functions & (CKF_SIGN | CKF_DECRYPT);
  Use needed = Use::kSign;
  if (mechanism.scheme == Scheme::kOaep) needed = Use::kDecrypt;
  if (mechanism.scheme == Scheme::kRawRsa) needed = Use::kRaw;
  return possible != 0 && std::ranges::find(key.uses, needed) != key.uses.end();
}

Result<PaddingParameters> parse_parameters(const Mechanism& mechanism, const CK_MECHANISM& given) {
  if (mechanism.scheme == Scheme::kPss) return parse_pss(mechanism, given);
  if (mechanism.scheme == Scheme::kOaep) return parse_oaep(given);
  if (given.pParameter != nullptr && given.ulParameterLen != 0) {
    return bad_parameters("the mechanism takes no parameters");
  }
  return PaddingParameters{.hash = mechanism.hash};
}

const EVP_MD* digest_of(Hash hash) {
  const auto* names = std::ranges::find(kHashes, hash, &HashNames::hash);
  return names != kHashes.end() ? names->digest() : nullptr;
}

size_t size_of(Hash hash) { return EVP_MD_get_size(digest_of(hash)); }

}  // namespace pudica::pkcs11
