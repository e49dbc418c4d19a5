// The calls of proto/pudica/v1 that the module makes.
#pragma once

#include <openssl/types.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "pkcs11/rpc/channel.h"
#include "pkcs11/rpc/records.h"
#include "shared/key_types/digest.h"

namespace pudica::pkcs11 {

// What a key starts with, or what changes about it.
struct KeySettings {
  OptionalNames names;
  std::optional<OptionalNames> public_key_names;
  std::optional<std::vector<Use>> uses;
  std::optional<std::vector<std::string>> chain;   // Not for a new key.
  std::optional<OptionalNames> certificate_names;  // Nor this.
};

// Where a new key is to be.
struct KeyPlan {
  std::string id;
  bool may_decrypt = false;
  std::optional<size_t> session_node;
  bool daemon_is_older = false;  // It has one label and one CKA_ID for all of a key's objects.
  // With such a daemon: a deleted key has the label, so the new one gets it only by update().
  bool label_comes_later = false;
};

// The parameters of PSS, OAEP and EdDSA.
struct MechanismParameters {
  Hash hash = Hash::kNone;
  Hash mgf1_hash = Hash::kNone;
  uint32_t salt_length = 0;
  std::string oaep_label;
  Hash prehash = Hash::kNone;  // It hashes the input, for a mechanism that otherwise does not.
  std::string context;
};

// A SignRequest, but for its key and input.
struct SignOptions {
  api::SignRequest input = api::SignRequest::kDigest;  // The field that takes the input.
  Hash hash = Hash::kNone;
  api::Padding padding = api::Padding::kUnspecified;
  std::optional<uint32_t> salt_length;
  Hash mgf1_hash = Hash::kNone;
  api::EcdsaEncoding ecdsa_encoding = api::EcdsaEncoding::kUnspecified;
  bool ed25519ph = false;
  std::string_view ed25519_context;
};

// A call that takes a KeyRecord pins its uid. What the daemon is too old for fails as
// UNIMPLEMENTED.
class Service {
 public:
  Service(const client::Config& config, const std::shared_ptr<client::Credentials>& credentials);

  void drop_connections();

  Result<std::string> sign(const KeyRecord& key, const SignOptions& options,
                           std::string_view input);
  Result<std::string> decrypt(const KeyRecord& key, const MechanismParameters& padding,
                              std::string_view ciphertext);
  Result<std::string> raw_rsa(const KeyRecord& key, std::string_view input);

  Result<KeyRecord> get(const KeyRecord& key);
  Result<std::vector<KeyRecord>> find_by_label(std::string_view label);
  Result<std::vector<KeyRecord>> find_by_pkcs11_id(std::string_view pkcs11_id);
  Result<std::vector<KeyRecord>> list();

  // `after_clash`: the ID of the last plan turned out to be taken.
  Result<KeyPlan> plan_key(std::string_view label, bool after_clash);
  Result<KeyPlan> plan_session_key();
  Result<KeyRecord> create(const KeyPlan& plan, std::string_view type, const KeySettings& settings);
  // For the import key of the pinned store, if there is one, and bound to the ID and the uses.
  // With no pin, a daemon that takes no bound envelope gets an unbound one.
  Result<std::string> envelope_for(const EVP_PKEY* key, std::string_view id,
                                   const KeySettings& settings);
  Result<KeyRecord> import(const KeyPlan& plan, std::string_view envelope,
                           const KeySettings& settings);
  Result<KeyRecord> store_copy(const KeyPlan& plan, const KeyRecord& session_key,
                               const KeySettings& settings);
  Result<KeyRecord> update(const KeyRecord& key, const KeySettings& settings);
  // The key can be restored for seven days.
  Result<KeyRecord> remove(const KeyRecord& key);
  // It succeeds if the key has gone already.
  Result<> remove_session_key(const KeyRecord& key);

  Result<std::vector<CertificateRecord>> list_certificates();
  Result<CertificateRecord> create_certificate(const CertificateRecord& certificate);
  Result<CertificateRecord> rename_certificate(const CertificateRecord& certificate,
                                               const OptionalNames& names);
  // It succeeds if the certificate has gone already.
  Result<> remove_certificate(const CertificateRecord& certificate);

 private:
  Result<std::string> call_at(std::optional<size_t> node, std::string_view method,
                              std::string_view request, CallOptions options = {});
  Result<bool> daemon_is_older();
  bool is_label_of_deleted_key(std::string_view label);

  const std::chrono::milliseconds timeout_;
  Channel channel_;
  const std::string store_identity_;
  const std::string log_;
  // One for each endpoint, since a session key is on one node. The daemon takes it that the client
  // has gone when their connections close, so no other call uses them.
  std::deque<Channel> session_channels_;
  std::atomic<size_t> session_node_ = 0;  // that answered last
};

}  // namespace pudica::pkcs11
