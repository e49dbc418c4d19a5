#include "keys/schemes/rsa.h"

#include <cstring>

#include "keys/schemes/padding.h"
#include "shared/base/text.h"

namespace pudica::keys {
namespace {

Error decryption_failed() {
  return {Category::kInvalidArgument, "DECRYPTION_FAILED",
          "decryption failed: the ciphertext is damaged, or is for another key, hash or label"};
}

template <typename Request>
const Digest& mask_hash_of(const Request& request) {
  return digest_or(request.mask_hash != Hash::kNone ? request.mask_hash : request.hash);
}

Result<std::string> decode_oaep(std::string_view label_digest, const Digest* mask_hash,
                                std::string block) {
  const size_t start = unmask_oaep(block, label_digest, *mask_hash);
  Result<std::string> message =
      start != 0 ? Result<std::string>(block.substr(start)) : decryption_failed();
  explicit_bzero(block.data(), block.size());
  return message;
}

// A big-endian number in `size` bytes, which is at least as many as it has.
std::string widened(std::string_view number, size_t size) {
  return cat(std::string(size - number.size(), '\0'), number);
}

}  // namespace

Result<Prepared> prepare_rsa(const PublicKey& key, const SignRequest& request) {
  if (request.encoding != EcdsaEncoding::kDefault) {
    return bad_parameters("an RSA key takes no ECDSA encoding");
  }
  if (request.kind == InputKind::kDigestInfo) {
    if (request.padding == Padding::kPss || request.hash != Hash::kNone) {
      return bad_parameters("a DigestInfo goes with PKCS#1 v1.5 padding and no hash");
    }
    std::string block = PUDICA_TRY(pad_pkcs1(request.input, key.bytes()));
    return Prepared{std::move(block), AuditDigest(request.input), "pkcs1"};
  }
  if (request.kind == InputKind::kDigest && request.hash == Hash::kNone) {
    return bad_parameters("an RSA key needs to know the digest's hash; name it");
  }
  const Digest& hash = digest_or(request.hash);
  std::string room;
  const std::string_view digest = PUDICA_TRY(digest_of(request, room));
  const bool pss = request.padding == Padding::kPss;
  std::string block = PUDICA_TRY(pss ? pad_pss(digest, hash, mask_hash_of(request),
                                               request.salt_size.value_or(hash.size), key.bits)
                                     : pad_pkcs1(cat(hash.info_prefix, digest), key.bytes()));
  return Prepared{std::move(block), AuditDigest(digest), cat(pss ? "pss-" : "pkcs1-", hash.name)};
}

Result<Prepared> prepare_oaep(const PublicKey& key, const DecryptRequest& request) {
  const std::string& modulus = key.modulus;
  const Digest& hash = digest_or(request.hash);
  if (request.ciphertext.size() != modulus.size()) {
    return Error{Category::kInvalidArgument, "BAD_INPUT",
                 cat("a ciphertext for this key has ", modulus.size(), " bytes, not ",
                     request.ciphertext.size())};
  }
  if (modulus.size() < 2 * hash.size + 2) {
    return bad_parameters(cat("this key is too small for OAEP with ", hash.name));
  }
  if (request.ciphertext >= modulus) return decryption_failed();
  return Prepared{
      .input = std::string(request.ciphertext),
      .digest = AuditDigest(sha256(request.ciphertext)),
      .scheme = cat("oaep-", hash.name),
      .decode = std::bind_front(decode_oaep, hash(request.label), &mask_hash_of(request))};
}

Result<Prepared> prepare_raw(const PublicKey& key, const RawRequest& request) {
  const std::string& modulus = key.modulus;
  if (request.input.size() > modulus.size() || widened(request.input, modulus.size()) >= modulus) {
    return Error{Category::kInvalidArgument, "BAD_INPUT",
                 cat("the input must be below the modulus, in at most ", modulus.size(), " bytes")};
  }
  return Prepared{widened(request.input, modulus.size()), AuditDigest(sha256(request.input)),
                  "raw"};
}

}  // namespace pudica::keys
