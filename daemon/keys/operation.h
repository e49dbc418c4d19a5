// Turns a caller's request into numbers for the engine, and the engine's numbers into an answer.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "keys/key.h"
#include "shared/key_types/digest.h"

namespace pudica::keys {

// proto/pudica/v1/operations.proto explains the requests, and gives the enums their numbers.
enum class Padding : uint8_t { kDefault, kPkcs1, kPss };
enum class EcdsaEncoding : uint8_t { kDefault, kDer, kRaw };
enum class InputKind : uint8_t { kNone, kData, kDigest, kDigestInfo };

struct SignRequest {
  InputKind kind = InputKind::kNone;
  std::string_view input;
  Hash hash = Hash::kNone;
  Padding padding = Padding::kDefault;
  std::optional<uint32_t> salt_size;
  Hash mask_hash = Hash::kNone;
  EcdsaEncoding encoding = EcdsaEncoding::kDefault;
};

struct DecryptRequest {
  std::string_view ciphertext;
  Hash hash = Hash::kNone;
  Hash mask_hash = Hash::kNone;
  std::string_view label;
};

struct RawRequest {
  std::string_view input;
};

// An Error stands for a request that could not be read.
using Request = std::variant<SignRequest, DecryptRequest, RawRequest, Error>;

// It keeps no view into the request.
struct Prepared {
  // The answer, for the engine's output.
  [[nodiscard]] Result<std::string> finish(std::string output) const;

  std::string input;   // for the engine
  std::string digest;  // for the audit log, like `scheme`
  std::string scheme;
  bool der = false;
  const Digest* oaep_mask_hash = nullptr;
  std::string oaep_label_digest;
};

// Fails unless the key is enabled and allows the request, and the request suits the key.
Result<Prepared> prepare(const Key& key, const Request& request);

}  // namespace pudica::keys
