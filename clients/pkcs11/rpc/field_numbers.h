// The numbers of proto/pudica/v1 that the module needs: the fields of messages, then the values of
// enums. By their names, tests/e2e/clients/test_field_numbers.py checks each one.
#pragma once

#include <cstdint>

namespace pudica::pkcs11::api {

enum class KeyRef : uint8_t { kId = 1, kLabel = 2, kUid = 3 };
enum class Key : uint8_t {
  kId = 1,
  kUid = 2,
  kLabel = 3,
  kType = 4,
  kState = 5,
  kPublicKey = 6,
  kAllowedOperations = 7,
  kProvenance = 8,
  kPkcs11Id = 9,
  kCertificateChain = 10,
  kPkcs11Label = 15,
  kPublicKeyNames = 16,
  kCertificateNames = 17,
  kYieldingLabels = 18,
};
enum class Pkcs11Names : uint8_t { kLabel = 1, kId = 2 };
enum class KeyResponse : uint8_t { kKey = 1 };
enum class GetKeyRequest : uint8_t { kKey = 1 };
enum class FindKeysRequest : uint8_t { kPkcs11Id = 1, kPkcs11Label = 2 };
enum class FindKeysResponse : uint8_t { kKeys = 1, kByLabel = 3 };
enum class ListKeysRequest : uint8_t { kPageSize = 1, kPageToken = 2 };
enum class ListKeysResponse : uint8_t { kKeys = 1, kNextPageToken = 2 };
enum class KeySettings : uint8_t {
  kLabel = 1,
  kPkcs11Id = 2,
  kAllowedOperations = 3,
  kPkcs11Label = 6,
  kPublicKeyNames = 7,
  kSession = 9,
};
enum class SuggestKeyIdRequest : uint8_t { kWish = 1, kSession = 2 };
enum class SuggestKeyIdResponse : uint8_t { kId = 1, kMayDecrypt = 2 };
enum class StoreSessionKeyRequest : uint8_t { kKey = 1, kId = 2, kSettings = 3, kRequestId = 4 };
enum class CreateKeyRequest : uint8_t { kId = 1, kType = 2, kSettings = 3, kRequestId = 4 };
enum class GetImportKeyResponse : uint8_t {
  kPublicKey = 1,
  kIdentityKey = 4,
  kIdentitySignature = 5,
  kTakesBoundEnvelopes = 6
};
enum class ImportKeyRequest : uint8_t { kId = 1, kEnvelope = 2, kSettings = 3, kRequestId = 4 };
enum class OperationSet : uint8_t { kOperations = 1 };
enum class CertificateChain : uint8_t { kCertificates = 1 };
enum class UpdateKeyRequest : uint8_t {
  kKey = 1,
  kLabel = 2,
  kMoveLabel = 3,
  kPkcs11Id = 4,
  kCertificateChain = 5,
  kAllowedOperations = 6,
  kPkcs11Label = 11,
  kPublicKeyNames = 12,
  kCertificateNames = 13,
};
enum class DeleteKeyRequest : uint8_t { kKey = 1 };
enum class Certificate : uint8_t {
  kOwner = 1,
  kId = 2,
  kDer = 3,
  kPkcs11Label = 4,
  kPkcs11Id = 5,
  kLabelYields = 7,
};
enum class CertificateResponse : uint8_t { kCertificate = 1 };
enum class CreateCertificateRequest : uint8_t { kCertificate = 1 };
enum class ListCertificatesRequest : uint8_t { kPageToken = 1 };
enum class ListCertificatesResponse : uint8_t { kCertificates = 1, kNextPageToken = 2 };
enum class UpdateCertificateRequest : uint8_t {
  kOwner = 1,
  kId = 2,
  kPkcs11Label = 3,
  kPkcs11Id = 4,
};
enum class DeleteCertificateRequest : uint8_t { kOwner = 1, kId = 2 };
enum class SignRequest : uint8_t {
  kKey = 1,
  kData = 2,
  kDigest = 3,
  kDigestInfo = 4,
  kHash = 5,
  kPadding = 6,
  kPssSaltLength = 7,
  kMgf1Hash = 8,
  kEcdsaEncoding = 9,
  kEd25519ph = 10,
  kEd25519Context = 11,
};
enum class SignResponse : uint8_t { kSignature = 1 };
enum class DecryptRequest : uint8_t {
  kKey = 1,
  kCiphertext = 2,
  kHash = 3,
  kMgf1Hash = 4,
  kOaepLabel = 5,
};
enum class DecryptResponse : uint8_t { kPlaintext = 1 };
enum class RawRsaRequest : uint8_t { kKey = 1, kInput = 2 };
enum class RawRsaResponse : uint8_t { kOutput = 1 };

enum class KeyState : uint8_t { kEnabled = 1, kDeleted = 3 };
enum class Operation : uint8_t { kSign = 1, kDecrypt = 2, kRaw = 3 };
enum class Provenance : uint8_t { kGeneratedInEngine = 1, kGeneratedOnHost = 2 };
enum class Hash : uint8_t {
  kUnspecified = 0,
  kSha1 = 1,
  kSha224 = 2,
  kSha256 = 3,
  kSha384 = 4,
  kSha512 = 5,
};
enum class Padding : uint8_t { kUnspecified = 0, kPkcs1 = 1, kPss = 2 };
enum class EcdsaEncoding : uint8_t { kUnspecified = 0, kRaw = 2 };

}  // namespace pudica::pkcs11::api
