#include "pkcs11/rpc/service.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "shared/base/text.h"

namespace pudica::pkcs11 {
namespace {

// Field numbers and values, as in proto/pudica/v1.
constexpr uint32_t kSubject = 1;  // The key, or its ID, in each request that has one.
constexpr uint32_t kPayload = 1;
namespace key_ref {
constexpr uint32_t kId = 1, kLabel = 2, kUid = 3;
}
namespace key_message {
constexpr uint32_t kId = 1, kUid = 2, kLabel = 3, kState = 5, kPublicKey = 6, kOperations = 7,
                   kProvenance = 8, kPkcs11Id = 9, kChain = 10;
constexpr int kEnabled = 1, kDeleted = 3, kGeneratedInEngine = 1, kGeneratedOnHost = 2;
}  // namespace key_message
namespace sign_request {
constexpr uint32_t kDigest = 3, kDigestInfo = 4, kHash = 5, kPadding = 6, kSaltLength = 7,
                   kMgf1Hash = 8, kEcdsaEncoding = 9;
constexpr int kPkcs1 = 1, kPss = 2, kRawEcdsa = 2;
}  // namespace sign_request
namespace decrypt_request {  // RawRsaRequest begins alike.
constexpr uint32_t kInput = 2, kHash = 3, kMgf1Hash = 4, kLabel = 5;
}
namespace listing {
constexpr uint32_t kPageSize = 1, kPageToken = 2;
}
namespace new_key {  // CreateKeyRequest and ImportKeyRequest, then their KeySettings.
constexpr uint32_t kSource = 2, kSettings = 3, kRequestId = 4;
constexpr uint32_t kLabel = 1, kPkcs11Id = 2, kOperations = 3;
}  // namespace new_key
namespace update_request {
constexpr uint32_t kLabel = 2, kMoveLabel = 3, kPkcs11Id = 4, kChain = 5, kOperations = 6;
}

// The daemon makes RSA keys at low priority.
constexpr std::chrono::minutes kTimeToAddKey{2};

class Message {
 public:
  Message& bytes(uint32_t field, std::string_view value) {
    protozero::pbf_writer(encoded_).add_bytes(field, value.data(), value.size());
    return *this;
  }
  template <typename Number>
  Message& number(uint32_t field, Number value) {
    protozero::pbf_writer(encoded_).add_uint32(field, static_cast<uint32_t>(value));
    return *this;
  }
  Message& uses(uint32_t field, const std::vector<Use>& values) {
    for (const Use use : values) number(field, use);
    return *this;
  }
  operator std::string_view() const { return encoded_; }

 private:
  std::string encoded_;
};

Message about(const KeyRecord& key) {
  Message request;
  request.bytes(kSubject, Message().bytes(key_ref::kId, key.id).bytes(key_ref::kUid, key.uid));
  return request;
}

// Every value of a string, bytes or message field. protozero throws if the message is malformed.
std::vector<std::string> values_of(const std::string& message, uint32_t field) {
  std::vector<std::string> values;
  protozero::pbf_reader reader(message);
  while (reader.next(field, protozero::pbf_wire_type::length_delimited)) {
    values.push_back(reader.get_bytes());
  }
  return values;
}

std::string value_of(const std::string& message, uint32_t field) {
  std::vector<std::string> values = values_of(message, field);
  return values.empty() ? std::string() : std::move(values.back());
}

int enum_of(const std::string& message, uint32_t field) {
  protozero::pbf_reader reader(message);
  return reader.next(field, protozero::pbf_wire_type::varint) ? reader.get_enum() : 0;
}

KeyRecord decode_key(const std::string& message) {
  const int state = enum_of(message, key_message::kState);
  const int provenance = enum_of(message, key_message::kProvenance);
  KeyRecord key{.id = value_of(message, key_message::kId),
                .uid = value_of(message, key_message::kUid),
                .label = value_of(message, key_message::kLabel),
                .public_key = value_of(message, key_message::kPublicKey),
                .pkcs11_id = value_of(message, key_message::kPkcs11Id),
                .chain = values_of(message, key_message::kChain),
                .enabled = state == key_message::kEnabled,
                .deleted = state == key_message::kDeleted,
                .generated = provenance == key_message::kGeneratedInEngine ||
                             provenance == key_message::kGeneratedOnHost};
  // A packed list of small numbers has one byte for each.
  for (const char use : value_of(message, key_message::kOperations)) {
    key.uses.push_back(static_cast<Use>(use));
  }
  return key;
}

void decode_keys(const std::string& answer, std::vector<KeyRecord>& keys) {
  for (const std::string& key : values_of(answer, kPayload)) keys.push_back(decode_key(key));
}

}  // namespace

Result<std::string> Service::fetch(std::string_view method, std::string_view request,
                                   CallOptions options) {
  return value_of(PUDICA_TRY(channel_.call(method, request, options)), kPayload);
}

Result<std::string> Service::sign_pkcs1(const KeyRecord& key, Hash hash, std::string_view input) {
  const uint32_t field = hash == Hash::kNone ? sign_request::kDigestInfo : sign_request::kDigest;
  return use_key("Sign", about(key)
                             .bytes(field, input)
                             .number(sign_request::kHash, hash)
                             .number(sign_request::kPadding, sign_request::kPkcs1));
}

Result<std::string> Service::sign_pss(const KeyRecord& key, const PaddingParameters& padding,
                                      std::string_view digest) {
  return use_key("Sign", about(key)
                             .bytes(sign_request::kDigest, digest)
                             .number(sign_request::kHash, padding.hash)
                             .number(sign_request::kPadding, sign_request::kPss)
                             .number(sign_request::kSaltLength, padding.salt_length)
                             .number(sign_request::kMgf1Hash, padding.mgf1_hash));
}

Result<std::string> Service::sign_ecdsa(const KeyRecord& key, std::string_view digest) {
  return use_key("Sign", about(key)
                             .bytes(sign_request::kDigest, digest)
                             .number(sign_request::kEcdsaEncoding, sign_request::kRawEcdsa));
}

Result<std::string> Service::decrypt(const KeyRecord& key, const PaddingParameters& padding,
                                     std::string_view ciphertext) {
  return use_key("Decrypt", about(key)
                                .bytes(decrypt_request::kInput, ciphertext)
                                .number(decrypt_request::kHash, padding.hash)
                                .number(decrypt_request::kMgf1Hash, padding.mgf1_hash)
                                .bytes(decrypt_request::kLabel, padding.oaep_label));
}

Result<std::string> Service::raw_rsa(const KeyRecord& key, std::string_view input) {
  return use_key("RawRsa", about(key).bytes(decrypt_request::kInput, input));
}

Result<KeyRecord> Service::get(const KeyRecord& key) {
  return decode_key(PUDICA_TRY(fetch("GetPublicKey", about(key))));
}

Result<KeyRecord> Service::get_by_label(std::string_view label) {
  return decode_key(PUDICA_TRY(
      fetch("GetPublicKey", Message().bytes(kSubject, Message().bytes(key_ref::kLabel, label)))));
}

Result<std::vector<KeyRecord>> Service::find_by_pkcs11_id(std::string_view pkcs11_id) {
  std::vector<KeyRecord> keys;
  decode_keys(PUDICA_TRY(channel_.call("FindKeys", Message().bytes(kSubject, pkcs11_id))), keys);
  return keys;
}

Result<std::vector<KeyRecord>> Service::list() {
  constexpr uint32_t kKeysInPage = 200;  // With the longest chains, this still fits an answer.
  std::vector<KeyRecord> keys;
  std::string token;
  while (true) {
    const std::string page = PUDICA_TRY(channel_.call(
        "ListKeys",
        Message().number(listing::kPageSize, kKeysInPage).bytes(listing::kPageToken, token)));
    decode_keys(page, keys);
    token = value_of(page, listing::kPageToken);
    if (token.empty()) return keys;
  }
}

Result<KeyRecord> Service::add(std::string_view method, std::string_view id,
                               std::string_view source, const KeySettings& settings) {
  Message initial;
  if (settings.label) initial.bytes(new_key::kLabel, *settings.label);
  if (settings.pkcs11_id) initial.bytes(new_key::kPkcs11Id, *settings.pkcs11_id);
  if (settings.uses) initial.uses(new_key::kOperations, *settings.uses);
  Message request;
  request.bytes(kSubject, id)
      .bytes(new_key::kSource, source)
      .bytes(new_key::kSettings, initial)
      .bytes(new_key::kRequestId, to_hex(random_bytes(16)));
  return decode_key(PUDICA_TRY(fetch(method, request, {.at_least = kTimeToAddKey})));
}

Result<KeyRecord> Service::create(std::string_view id, std::string_view type,
                                  const KeySettings& settings) {
  return add("CreateKey", id, type, settings);
}

Result<std::string> Service::get_import_key() { return fetch("GetImportKey", {}); }

Result<KeyRecord> Service::import(std::string_view id, std::string_view envelope,
                                  const KeySettings& settings) {
  return add("ImportKey", id, envelope, settings);
}

Result<KeyRecord> Service::update(const KeyRecord& key, const KeySettings& settings) {
  Message request = about(key);
  if (settings.label) request.bytes(update_request::kLabel, *settings.label);
  if (settings.move_label) request.number(update_request::kMoveLabel, 1);
  if (settings.pkcs11_id) request.bytes(update_request::kPkcs11Id, *settings.pkcs11_id);
  if (settings.uses) {
    request.bytes(update_request::kOperations, Message().uses(kPayload, *settings.uses));
  }
  if (settings.chain) {
    Message chain;
    for (const std::string& certificate : *settings.chain) chain.bytes(kPayload, certificate);
    request.bytes(update_request::kChain, chain);
  }
  return decode_key(PUDICA_TRY(fetch("UpdateKey", request)));
}

Result<KeyRecord> Service::remove(const KeyRecord& key) {
  return decode_key(PUDICA_TRY(fetch("DeleteKey", about(key))));
}

}  // namespace pudica::pkcs11
