#include "pkcs11/rpc/service.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "shared/base/text.h"
#include "shared/envelope/envelope.h"
#include "shared/envelope/import_offer.h"

namespace pudica::pkcs11 {
namespace {

constexpr CallOptions kUsesKey{.spread = true};
// The daemon makes RSA keys at low priority.
constexpr CallOptions kAddsKey{.at_least = std::chrono::minutes(2)};

constexpr uint32_t number_of(auto constant) { return static_cast<uint32_t>(constant); }

// A Hash is sent as it is.
static_assert(number_of(Hash::kNone) == number_of(api::Hash::kUnspecified) &&
              number_of(Hash::kSha1) == number_of(api::Hash::kSha1) &&
              number_of(Hash::kSha224) == number_of(api::Hash::kSha224) &&
              number_of(Hash::kSha256) == number_of(api::Hash::kSha256) &&
              number_of(Hash::kSha384) == number_of(api::Hash::kSha384) &&
              number_of(Hash::kSha512) == number_of(api::Hash::kSha512));

// It takes the fields of one message of field_numbers.h, and no others.
template <typename Field>
class Message {
 public:
  Message& bytes(Field field, std::string_view value) {
    protozero::pbf_writer(encoded_).add_bytes(number_of(field), value.data(), value.size());
    return *this;
  }
  Message& number(Field field, auto value) {
    protozero::pbf_writer(encoded_).add_uint32(number_of(field), number_of(value));
    return *this;
  }
  Message& uses(Field field, const std::vector<Use>& values) {
    for (const Use use : values) number(field, use);
    return *this;
  }
  operator std::string_view() const { return encoded_; }

 private:
  std::string encoded_;
};

template <typename Request>
Message<Request> about(const KeyRecord& key) {
  using enum api::KeyRef;
  Message<Request> request;
  request.bytes(Request::kKey, Message<api::KeyRef>().bytes(kId, key.id).bytes(kUid, key.uid));
  return request;
}

template <typename Request>
Message<Request> new_key(std::string_view id, const KeySettings& settings) {
  using enum api::KeySettings;
  Message<api::KeySettings> initial;
  if (settings.label) initial.bytes(kLabel, *settings.label);
  if (settings.pkcs11_id) initial.bytes(kPkcs11Id, *settings.pkcs11_id);
  if (settings.uses) initial.uses(kAllowedOperations, *settings.uses);
  Message<Request> request;
  request.bytes(Request::kId, id)
      .bytes(Request::kSettings, initial)
      .bytes(Request::kRequestId, to_hex(random_bytes(16)));
  return request;
}

// Every value of a string, bytes or message field. protozero throws if the message is malformed.
std::vector<std::string> values_of(const std::string& message, auto field) {
  std::vector<std::string> values;
  protozero::pbf_reader reader(message);
  while (reader.next(number_of(field), protozero::pbf_wire_type::length_delimited)) {
    values.push_back(reader.get_bytes());
  }
  return values;
}

std::string value_of(const std::string& message, auto field) {
  std::vector<std::string> values = values_of(message, field);
  return values.empty() ? std::string() : std::move(values.back());
}

bool has_enum(const std::string& message, auto field, auto value) {
  protozero::pbf_reader reader(message);
  return reader.next(number_of(field), protozero::pbf_wire_type::varint) &&
         reader.get_uint32() == number_of(value);
}

KeyRecord decode_key(const std::string& message) {
  using enum api::Key;
  KeyRecord key{.id = value_of(message, kId),
                .uid = value_of(message, kUid),
                .label = value_of(message, kLabel),
                .type = value_of(message, kType),
                .public_key = value_of(message, kPublicKey),
                .pkcs11_id = value_of(message, kPkcs11Id),
                .chain = values_of(message, kCertificateChain),
                .enabled = has_enum(message, kState, api::KeyState::kEnabled),
                .deleted = has_enum(message, kState, api::KeyState::kDeleted),
                .generated = has_enum(message, kProvenance, api::Provenance::kGeneratedInEngine) ||
                             has_enum(message, kProvenance, api::Provenance::kGeneratedOnHost)};
  // A packed list of small numbers has one byte for each.
  for (const char use : value_of(message, kAllowedOperations)) {
    key.uses.push_back(static_cast<Use>(use));
  }
  return key;
}

void decode_keys(const std::string& answer, auto field, std::vector<KeyRecord>& keys) {
  for (const std::string& key : values_of(answer, field)) keys.push_back(decode_key(key));
}

Result<std::string> field_in(const Result<std::string>& answer, auto field) {
  if (!answer.ok()) return answer;
  return value_of(*answer, field);
}

Result<KeyRecord> key_in(const Result<std::string>& answer) {
  return decode_key(PUDICA_TRY(field_in(answer, api::KeyResponse::kKey)));
}

}  // namespace

Result<std::string> Service::sign(const KeyRecord& key, const SignOptions& options,
                                  std::string_view input) {
  using enum api::SignRequest;
  auto request = about<api::SignRequest>(key);
  request.bytes(options.input, input)
      .number(kHash, options.hash)
      .number(kPadding, options.padding)
      .number(kMgf1Hash, options.mgf1_hash)
      .number(kEcdsaEncoding, options.ecdsa_encoding);
  if (options.salt_length) request.number(kPssSaltLength, *options.salt_length);
  return field_in(channel_.call("Sign", request, kUsesKey), api::SignResponse::kSignature);
}

Result<std::string> Service::decrypt(const KeyRecord& key, const PaddingParameters& padding,
                                     std::string_view ciphertext) {
  using enum api::DecryptRequest;
  auto request = about<api::DecryptRequest>(key);
  request.bytes(kCiphertext, ciphertext)
      .number(kHash, padding.hash)
      .number(kMgf1Hash, padding.mgf1_hash)
      .bytes(kOaepLabel, padding.oaep_label);
  return field_in(channel_.call("Decrypt", request, kUsesKey), api::DecryptResponse::kPlaintext);
}

Result<std::string> Service::raw_rsa(const KeyRecord& key, std::string_view input) {
  auto request = about<api::RawRsaRequest>(key);
  request.bytes(api::RawRsaRequest::kInput, input);
  return field_in(channel_.call("RawRsa", request, kUsesKey), api::RawRsaResponse::kOutput);
}

Result<KeyRecord> Service::get(const KeyRecord& key) {
  return key_in(channel_.call("GetPublicKey", about<api::GetKeyRequest>(key)));
}

Result<KeyRecord> Service::get_by_label(std::string_view label) {
  Message<api::GetKeyRequest> request;
  request.bytes(api::GetKeyRequest::kKey, Message<api::KeyRef>().bytes(api::KeyRef::kLabel, label));
  return key_in(channel_.call("GetPublicKey", request));
}

Result<std::vector<KeyRecord>> Service::find_by_pkcs11_id(std::string_view pkcs11_id) {
  Message<api::FindKeysRequest> request;
  request.bytes(api::FindKeysRequest::kPkcs11Id, pkcs11_id);
  std::vector<KeyRecord> keys;
  decode_keys(PUDICA_TRY(channel_.call("FindKeys", request)), api::FindKeysResponse::kKeys, keys);
  return keys;
}

Result<std::vector<KeyRecord>> Service::list() {
  using enum api::ListKeysRequest;
  constexpr uint32_t kKeysInPage = 200;  // With the longest chains, this still fits an answer.
  std::vector<KeyRecord> keys;
  std::string token;
  while (true) {
    Message<api::ListKeysRequest> request;
    request.number(kPageSize, kKeysInPage).bytes(kPageToken, token);
    const std::string page = PUDICA_TRY(channel_.call("ListKeys", request));
    decode_keys(page, api::ListKeysResponse::kKeys, keys);
    token = value_of(page, api::ListKeysResponse::kNextPageToken);
    if (token.empty()) return keys;
  }
}

Result<KeyRecord> Service::create(std::string_view id, std::string_view type,
                                  const KeySettings& settings) {
  auto request = new_key<api::CreateKeyRequest>(id, settings);
  request.bytes(api::CreateKeyRequest::kType, type);
  return key_in(channel_.call("CreateKey", request, kAddsKey));
}

Result<std::string> Service::envelope_for(const EVP_PKEY* key, std::string_view id,
                                          const KeySettings& settings) {
  using enum api::GetImportKeyResponse;
  const std::string answer = PUDICA_TRY(channel_.call("GetImportKey", {}));
  const ImportOffer offer{value_of(answer, kPublicKey), value_of(answer, kIdentityKey),
                          value_of(answer, kIdentitySignature),
                          has_enum(answer, kTakesBoundEnvelopes, true)};
  PUDICA_TRY(check_offer(offer, store_identity_));
  // The module has no way to warn of an unbound envelope, so it writes none.
  PUDICA_TRY(check_takes_bound_envelopes(offer));
  Terms terms{.id = std::string(id)};
  if (settings.uses) terms.allow(*settings.uses);
  return write_envelope(key, offer.public_key, nullptr, terms);
}

Result<KeyRecord> Service::import(std::string_view id, std::string_view envelope,
                                  const KeySettings& settings) {
  auto request = new_key<api::ImportKeyRequest>(id, settings);
  request.bytes(api::ImportKeyRequest::kEnvelope, envelope);
  return key_in(channel_.call("ImportKey", request, kAddsKey));
}

Result<KeyRecord> Service::update(const KeyRecord& key, const KeySettings& settings) {
  using enum api::UpdateKeyRequest;
  auto request = about<api::UpdateKeyRequest>(key);
  if (settings.label) request.bytes(kLabel, *settings.label);
  if (settings.move_label) request.number(kMoveLabel, true);
  if (settings.pkcs11_id) request.bytes(kPkcs11Id, *settings.pkcs11_id);
  if (settings.uses) {
    Message<api::OperationSet> set;
    request.bytes(kAllowedOperations, set.uses(api::OperationSet::kOperations, *settings.uses));
  }
  if (settings.chain) {
    Message<api::CertificateChain> chain;
    for (const std::string& certificate : *settings.chain) {
      chain.bytes(api::CertificateChain::kCertificates, certificate);
    }
    request.bytes(kCertificateChain, chain);
  }
  return key_in(channel_.call("UpdateKey", request));
}

Result<KeyRecord> Service::remove(const KeyRecord& key) {
  return key_in(channel_.call("DeleteKey", about<api::DeleteKeyRequest>(key)));
}

}  // namespace pudica::pkcs11
