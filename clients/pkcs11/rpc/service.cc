#include "pkcs11/rpc/service.h"

#include <algorithm>

#include "pkcs11/rpc/log.h"
#include "pkcs11/rpc/message.h"
#include "shared/base/key_id.h"
#include "shared/base/text.h"
#include "shared/envelope/envelope.h"
#include "shared/envelope/import_offer.h"

namespace pudica::pkcs11 {
namespace {

constexpr CallOptions kUsesKey{.spread = true};
// The daemon makes RSA keys at low priority.
constexpr CallOptions kAddsKey{.at_least = std::chrono::minutes(2)};

// A Hash is sent as it is.
static_assert(number_of(Hash::kNone) == number_of(api::Hash::kUnspecified) &&
              number_of(Hash::kSha1) == number_of(api::Hash::kSha1) &&
              number_of(Hash::kSha224) == number_of(api::Hash::kSha224) &&
              number_of(Hash::kSha256) == number_of(api::Hash::kSha256) &&
              number_of(Hash::kSha384) == number_of(api::Hash::kSha384) &&
              number_of(Hash::kSha512) == number_of(api::Hash::kSha512));

Message<api::KeyRef> ref_to(const KeyRecord& key) {
  using enum api::KeyRef;
  return Message<api::KeyRef>().bytes(kId, key.id).bytes(kUid, key.uid);
}

template <typename Request>
Message<Request> about(const KeyRecord& key) {
  Message<Request> request;
  request.bytes(Request::kKey, ref_to(key));
  return request;
}

Message<api::Pkcs11Names> encode(const OptionalNames& names) {
  using enum api::Pkcs11Names;
  return Message<api::Pkcs11Names>().bytes_if_set(kLabel, names.label).bytes_if_set(kId, names.id);
}

Error too_new() {
  return {Category::kUnimplemented, "UNIMPLEMENTED", "this needs a newer pudicad"};
}

bool is_unimplemented(const Result<std::string>& answer) {
  return !answer.ok() && answer.error().category == Category::kUnimplemented;
}

// The fields that KeySettings and UpdateKeyRequest share. An older daemon would pass over the new
// ones.
template <typename Field>
void add_names(const KeySettings& settings, bool daemon_is_older, Message<Field>& message) {
  message.bytes_if_set(daemon_is_older ? Field::kLabel : Field::kPkcs11Label, settings.names.label)
      .bytes_if_set(Field::kPkcs11Id, settings.names.id);
  if (settings.public_key_names) {
    message.bytes(Field::kPublicKeyNames, encode(*settings.public_key_names));
  }
}

template <typename Request>
Result<Message<Request>> new_key(const KeyPlan& plan, const KeySettings& settings) {
  if (plan.daemon_is_older && settings.public_key_names) return too_new();
  Message<api::KeySettings> initial;
  add_names(settings, plan.daemon_is_older, initial);
  if (settings.uses) initial.numbers(api::KeySettings::kAllowedOperations, *settings.uses);
  if (plan.session_node) initial.number(api::KeySettings::kSession, true);
  Message<Request> request;
  request.bytes(Request::kId, plan.id)
      .bytes(Request::kSettings, initial)
      .bytes(Request::kRequestId, to_hex(random_bytes(16)));
  return request;
}

KeyPlan decode_plan(const std::string& answer) {
  using enum api::SuggestKeyIdResponse;
  return {.id = value_of(answer, kId), .may_decrypt = has_number(answer, kMayDecrypt, true)};
}

void decode_keys(const std::string& answer, auto field, std::vector<KeyRecord>& keys) {
  for (const std::string& key : values_of(answer, field)) keys.push_back(decode_key(key));
}

Result<std::string> field_in(const Result<std::string>& answer, auto field) {
  if (!answer.ok()) return answer;
  return value_of(*answer, field);
}

Result<KeyRecord> key_in(const Result<std::string>& answer,
                         std::optional<size_t> session_node = {}) {
  KeyRecord key = decode_key(PUDICA_TRY(field_in(answer, api::KeyResponse::kKey)));
  key.session_node = session_node;
  return key;
}

Result<CertificateRecord> certificate_in(const Result<std::string>& answer) {
  return decode_certificate(PUDICA_TRY(field_in(answer, api::CertificateResponse::kCertificate)));
}

Result<> removed(const Result<std::string>& answer) {
  if (answer.ok() || answer.error().category == Category::kNotFound ||
      answer.error().reason == "UID_MISMATCH") {
    return {};
  }
  return answer.error();
}

}  // namespace

Service::Service(const client::Config& config,
                 const std::shared_ptr<client::Credentials>& credentials)
    : timeout_(config.timeout),
      channel_(config, credentials),
      store_identity_(config.store_identity),
      log_(config.log) {
  client::Config alone = config;
  alone.timeout /= std::ssize(config.endpoints);  // So that there is time to try each.
  for (const client::Endpoint& endpoint : config.endpoints) {
    alone.endpoints = {endpoint};
    session_channels_.emplace_back(alone, credentials);
  }
}

void Service::drop_connections() {
  channel_.drop_connections();
  for (Channel& channel : session_channels_) channel.drop_connections();
}

Result<std::string> Service::call_at(std::optional<size_t> node, std::string_view method,
                                     std::string_view request, CallOptions options) {
  if (!node) return channel_.call(method, request, options);
  options.at_least = std::max(options.at_least, timeout_);
  return session_channels_.at(*node).call(method, request, options);
}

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
  if (options.ed25519ph) request.number(kEd25519ph, true);
  if (!options.ed25519_context.empty()) request.bytes(kEd25519Context, options.ed25519_context);
  return field_in(call_at(key.session_node, "Sign", request, kUsesKey),
                  api::SignResponse::kSignature);
}

Result<std::string> Service::decrypt(const KeyRecord& key, const MechanismParameters& padding,
                                     std::string_view ciphertext) {
  using enum api::DecryptRequest;
  auto request = about<api::DecryptRequest>(key);
  request.bytes(kCiphertext, ciphertext)
      .number(kHash, padding.hash)
      .number(kMgf1Hash, padding.mgf1_hash)
      .bytes(kOaepLabel, padding.oaep_label);
  return field_in(call_at(key.session_node, "Decrypt", request, kUsesKey),
                  api::DecryptResponse::kPlaintext);
}

Result<std::string> Service::raw_rsa(const KeyRecord& key, std::string_view input) {
  auto request = about<api::RawRsaRequest>(key);
  request.bytes(api::RawRsaRequest::kInput, input);
  return field_in(call_at(key.session_node, "RawRsa", request, kUsesKey),
                  api::RawRsaResponse::kOutput);
}

Result<KeyRecord> Service::get(const KeyRecord& key) {
  return key_in(call_at(key.session_node, "GetPublicKey", about<api::GetKeyRequest>(key)),
                key.session_node);
}

Result<std::vector<KeyRecord>> Service::find_by_label(std::string_view label) {
  using Request = api::FindKeysRequest;
  const Result<std::string> answer =
      channel_.call("FindKeys", Message<Request>().bytes(Request::kPkcs11Label, label));
  if (!answer.ok() && !is_unimplemented(answer)) return answer.error();
  std::vector<KeyRecord> keys;
  if (answer.ok() && has_number(*answer, api::FindKeysResponse::kByLabel, true)) {
    decode_keys(*answer, api::FindKeysResponse::kKeys, keys);
  } else if (is_printable(label)) {
    // To an older daemon, a CKA_LABEL is a label.
    Message<api::GetKeyRequest> request;
    request.bytes(api::GetKeyRequest::kKey,
                  Message<api::KeyRef>().bytes(api::KeyRef::kLabel, label));
    keys.push_back(PUDICA_TRY(key_in(channel_.call("GetPublicKey", request))));
  }
  return keys;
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

Result<KeyPlan> Service::plan_key(std::string_view label, bool after_clash) {
  using Request = api::SuggestKeyIdRequest;
  const Result<std::string> answer =
      channel_.call("SuggestKeyId", Message<Request>().bytes(Request::kWish, label));
  if (!is_unimplemented(answer)) return decode_plan(PUDICA_TRY(answer));
  const bool is_held = is_label_of_deleted_key(label);
  const bool fits = is_key_id(label) && !after_clash && !is_held;
  return KeyPlan{.id = fits ? std::string(label) : random_key_id("", label),
                 .may_decrypt = true,
                 .daemon_is_older = true,
                 .label_comes_later = is_held};
}

bool Service::is_label_of_deleted_key(std::string_view label) {
  if (label.empty()) return false;
  const Result<std::vector<KeyRecord>> holders = find_by_label(label);
  return holders.ok() && std::ranges::any_of(*holders, &KeyRecord::deleted);
}

Result<KeyPlan> Service::plan_session_key() {
  using Request = api::SuggestKeyIdRequest;
  const size_t first = session_node_;
  for (size_t tried = 1;; ++tried) {
    const size_t node = (first + tried - 1) % session_channels_.size();
    const Result<std::string> answer = session_channels_[node].call(
        "SuggestKeyId", Message<Request>().number(Request::kSession, true));
    if (!answer.ok() && tried < session_channels_.size()) continue;
    KeyPlan plan = decode_plan(PUDICA_TRY(answer));
    plan.session_node = session_node_ = node;
    return plan;
  }
}

Result<bool> Service::daemon_is_older() {
  const Result<std::string> answer = channel_.call("SuggestKeyId", {});
  if (answer.ok() || answer.error().category == Category::kPermissionDenied) return false;
  if (is_unimplemented(answer)) return true;
  return answer.error();
}

Result<KeyRecord> Service::create(const KeyPlan& plan, std::string_view type,
                                  const KeySettings& settings) {
  auto request = PUDICA_TRY(new_key<api::CreateKeyRequest>(plan, settings));
  request.bytes(api::CreateKeyRequest::kType, type);
  return key_in(call_at(plan.session_node, "CreateKey", request, kAddsKey), plan.session_node);
}

Result<std::string> Service::envelope_for(const EVP_PKEY* key, std::string_view id,
                                          const KeySettings& settings) {
  using enum api::GetImportKeyResponse;
  const std::string answer = PUDICA_TRY(channel_.call("GetImportKey", {}));
  const ImportOffer offer{value_of(answer, kPublicKey), value_of(answer, kIdentityKey),
                          value_of(answer, kIdentitySignature),
                          has_number(answer, kTakesBoundEnvelopes, true)};
  PUDICA_TRY(check_offer(offer, store_identity_));
  if (const Result<> takes = check_takes_bound_envelopes(offer); !takes.ok()) {
    // An impostor would say so too. Without a pin, it could as well hand out a key of its own.
    if (!store_identity_.empty()) return takes.error();
    log_line(log_, cat("sending the key unbound, because ", takes.error().message));
    return write_envelope(key, offer.public_key, nullptr);
  }
  Terms terms{.id = std::string(id)};
  if (settings.uses) terms.allow(*settings.uses);
  return write_envelope(key, offer.public_key, nullptr, terms);
}

Result<KeyRecord> Service::import(const KeyPlan& plan, std::string_view envelope,
                                  const KeySettings& settings) {
  auto request = PUDICA_TRY(new_key<api::ImportKeyRequest>(plan, settings));
  request.bytes(api::ImportKeyRequest::kEnvelope, envelope);
  return key_in(call_at(plan.session_node, "ImportKey", request, kAddsKey), plan.session_node);
}

Result<KeyRecord> Service::store_copy(const KeyPlan& plan, const KeyRecord& session_key,
                                      const KeySettings& settings) {
  auto request = PUDICA_TRY(new_key<api::StoreSessionKeyRequest>(plan, settings));
  request.bytes(api::StoreSessionKeyRequest::kKey, ref_to(session_key));
  return key_in(call_at(session_key.session_node, "StoreSessionKey", request));
}

Result<KeyRecord> Service::update(const KeyRecord& key, const KeySettings& settings) {
  using enum api::UpdateKeyRequest;
  const bool has_names =
      settings.names.label || settings.public_key_names || settings.certificate_names;
  const bool is_older = has_names && PUDICA_TRY(daemon_is_older());
  const OptionalNames certificate = settings.certificate_names.value_or(OptionalNames());
  if (is_older &&
      (settings.public_key_names ||
       (certificate.label && certificate.label != settings.names.label.value_or(key.label)) ||
       (certificate.id && certificate.id != key.pkcs11_id))) {
    return too_new();
  }
  auto request = about<api::UpdateKeyRequest>(key);
  add_names(settings, is_older, request);
  if (is_older && is_label_of_deleted_key(settings.names.label.value_or(""))) {
    request.number(kMoveLabel, true);
  }
  if (settings.certificate_names) request.bytes(kCertificateNames, encode(certificate));
  if (settings.uses) {
    Message<api::OperationSet> set;
    request.bytes(kAllowedOperations, set.numbers(api::OperationSet::kOperations, *settings.uses));
  }
  if (settings.chain) {
    Message<api::CertificateChain> chain;
    for (const std::string& der : *settings.chain) {
      chain.bytes(api::CertificateChain::kCertificates, der);
    }
    request.bytes(kCertificateChain, chain);
  }
  return key_in(channel_.call("UpdateKey", request));
}

Result<KeyRecord> Service::remove(const KeyRecord& key) {
  return key_in(channel_.call("DeleteKey", about<api::DeleteKeyRequest>(key)));
}

Result<> Service::remove_session_key(const KeyRecord& key) {
  return removed(call_at(key.session_node, "DeleteKey", about<api::DeleteKeyRequest>(key)));
}

Result<std::vector<CertificateRecord>> Service::list_certificates() {
  using enum api::ListCertificatesResponse;
  using Request = api::ListCertificatesRequest;
  std::vector<CertificateRecord> certificates;
  std::string token;
  while (true) {
    const std::string page = PUDICA_TRY(
        channel_.call("ListCertificates", Message<Request>().bytes(Request::kPageToken, token)));
    for (const std::string& each : values_of(page, kCertificates)) {
      certificates.push_back(decode_certificate(each));
    }
    token = value_of(page, kNextPageToken);
    if (token.empty()) return certificates;
  }
}

Result<CertificateRecord> Service::create_certificate(const CertificateRecord& certificate) {
  using enum api::Certificate;
  using Request = api::CreateCertificateRequest;
  Message<api::Certificate> fields;
  fields.bytes(kOwner, certificate.owner)
      .bytes(kId, certificate.id)
      .bytes(kDer, certificate.der)
      .bytes(kPkcs11Label, certificate.label)
      .bytes(kPkcs11Id, certificate.pkcs11_id);
  return certificate_in(
      channel_.call("CreateCertificate", Message<Request>().bytes(Request::kCertificate, fields)));
}

Result<CertificateRecord> Service::rename_certificate(const CertificateRecord& certificate,
                                                      const OptionalNames& names) {
  using enum api::UpdateCertificateRequest;
  Message<api::UpdateCertificateRequest> request;
  request.bytes(kOwner, certificate.owner)
      .bytes(kId, certificate.id)
      .bytes_if_set(kPkcs11Label, names.label)
      .bytes_if_set(kPkcs11Id, names.id);
  return certificate_in(channel_.call("UpdateCertificate", request));
}

Result<> Service::remove_certificate(const CertificateRecord& certificate) {
  using enum api::DeleteCertificateRequest;
  Message<api::DeleteCertificateRequest> request;
  request.bytes(kOwner, certificate.owner).bytes(kId, certificate.id);
  return removed(channel_.call("DeleteCertificate", request));
}

}  // namespace pudica::pkcs11
