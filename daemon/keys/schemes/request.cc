#include "keys/schemes/request.h"

#include "shared/base/text.h"

namespace pudica::keys {
namespace {

constexpr size_t kLongestUnnamedDigest = 1024;

}  // namespace

Error bad_parameters(std::string message) {
  return {Category::kInvalidArgument, "BAD_PARAMETERS", std::move(message)};
}

const Digest& digest_or(Hash hash, Hash fallback) {
  return Digest::of(hash == Hash::kNone ? fallback : hash);
}

Result<std::string_view> digest_of(const SignRequest& request, std::string& room) {
  const Digest& hash = digest_or(request.hash);
  const size_t size = request.input.size();
  if (request.kind == InputKind::kData) return room = hash(request.input);
  if (request.hash == Hash::kNone && (size == 0 || size > kLongestUnnamedDigest)) {
    return Error{Category::kInvalidArgument, "BAD_DIGEST",
                 cat("a digest has 1 to ", kLongestUnnamedDigest, " bytes, not ", size)};
  }
  if (request.hash != Hash::kNone && size != hash.size) {
    return Error{Category::kInvalidArgument, "BAD_DIGEST",
                 cat("a ", hash.name, " digest has ", hash.size, " bytes, not ", size)};
  }
  return request.input;
}

AuditDigest::AuditDigest(std::string_view digest)
    : size_(digest.size() <= bytes_.size() ? digest.copy(bytes_.data(), bytes_.size())
                                           : sha256(digest).copy(bytes_.data(), bytes_.size())) {}

}  // namespace pudica::keys
