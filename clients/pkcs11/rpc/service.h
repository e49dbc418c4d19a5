// The calls of proto/pudica/v1 that the module makes. It encodes them with protozero, because
// libprotobuf keeps one registry of messages for the whole process, which is the host's.
#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pkcs11/rpc/channel.h"
#include "pkcs11/rpc/field_numbers.h"
#include "shared/key_types/digest.h"

namespace pudica::pkcs11 {

using Use = api::Operation;

struct KeyRecord {
  std::string id;
  std::string uid;
  std::string label;
  std::string type;
  std::string public_key;
  std::string pkcs11_id;
  std::vector<std::string> chain;
  std::vector<Use> uses;
  bool enabled = false;
  bool deleted = false;
  bool generated = false;
};

// What a key starts with, or what changes about it.
struct KeySettings {
  std::optional<std::string> label;
  std::optional<std::string> pkcs11_id;
  std::optional<std::vector<Use>> uses;
  std::optional<std::vector<std::string>> chain;  // Not for a new key.
  bool move_label = false;                        // Nor this.
};

// The parameters of PSS and OAEP.
struct PaddingParameters {
  Hash hash = Hash::kNone;
  Hash mgf1_hash = Hash::kNone;
  uint32_t salt_length = 0;
  std::string oaep_label;
};

// A SignRequest, but for its key and input.
struct SignOptions {
  api::SignRequest input = api::SignRequest::kDigest;  // The field that takes the input.
  Hash hash = Hash::kNone;
  api::Padding padding = api::Padding::kUnspecified;
  std::optional<uint32_t> salt_length;
  Hash mgf1_hash = Hash::kNone;
  api::EcdsaEncoding ecdsa_encoding = api::EcdsaEncoding::kUnspecified;
};

// A call that takes a KeyRecord pins its uid.
class Service {
 public:
  Service(const client::Config& config, std::shared_ptr<Credentials> credentials)
      : channel_(config, std::move(credentials)), store_identity_(config.store_identity) {}

  void drop_connections() { channel_.drop_connections(); }

  Result<std::string> sign(const KeyRecord& key, const SignOptions& options,
                           std::string_view input);
  Result<std::string> decrypt(const KeyRecord& key, const PaddingParameters& padding,
                              std::string_view ciphertext);
  Result<std::string> raw_rsa(const KeyRecord& key, std::string_view input);

  Result<KeyRecord> get(const KeyRecord& key);
  Result<KeyRecord> get_by_label(std::string_view label);
  Result<std::vector<KeyRecord>> find_by_pkcs11_id(std::string_view pkcs11_id);
  Result<std::vector<KeyRecord>> list();

  Result<KeyRecord> create(std::string_view id, std::string_view type, const KeySettings& settings);
  // For the import key of the pinned store, if there is one, and bound to the ID and the uses.
  Result<std::string> envelope_for(const EVP_PKEY* key, std::string_view id,
                                   const KeySettings& settings);
  Result<KeyRecord> import(std::string_view id, std::string_view envelope,
                           const KeySettings& settings);
  Result<KeyRecord> update(const KeyRecord& key, const KeySettings& settings);
  // The key can be restored for seven days.
  Result<KeyRecord> remove(const KeyRecord& key);

 private:
  Channel channel_;
  const std::string store_identity_;
};

}  // namespace pudica::pkcs11
