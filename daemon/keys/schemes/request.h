// Requests for private-key operations, what a scheme makes of one, and what the schemes share.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "shared/key_types/key_type.h"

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
  bool prehash = false;
  std::string_view context;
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

// What the audit log keeps of a digest or DigestInfo: itself, or the SHA-256 of a long one.
class AuditDigest {
 public:
  AuditDigest() = default;
  explicit AuditDigest(std::string_view digest);

  [[nodiscard]] std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 64> bytes_{};
  size_t size_ = 0;
};

// It keeps no view into the request.
struct Prepared {
  // The answer, for the engine's output.
  [[nodiscard]] Result<std::string> finish(std::string output) const {
    return decode ? decode(std::move(output)) : std::move(output);
  }

  std::string input;  // for the engine
  AuditDigest digest;
  std::string scheme;                                      // for the audit log
  std::function<Result<std::string>(std::string)> decode;  // Null if the output is the answer.
};

Error bad_parameters(std::string message);

const Digest& digest_or(Hash hash, Hash fallback = Hash::kSha256);

// The digest that the request gives, or that of its data, which is then kept in `room`.
Result<std::string_view> digest_of(const SignRequest& request, std::string& room);

}  // namespace pudica::keys
