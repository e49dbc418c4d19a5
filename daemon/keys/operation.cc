#include "keys/operation.h"

#include <cstring>

#include "keys/checks.h"
#include "keys/schemes/padding.h"
#include "shared/base/text.h"

namespace pudica::keys {
namespace {

constexpr size_t kLongestDigest = 64;
constexpr size_t kLongestUnnamedDigest = 1024;

Error bad_parameters(std::string message) {
  return {Category::kInvalidArgument, "BAD_PARAMETERS", std::move(message)};
}

Error decryption_failed() {
  return {Category::kInvalidArgument, "DECRYPTION_FAILED",
          "decryption failed: the ciphertext is damaged, or is for another key, hash or label"};
}

const Digest& digest_or(Hash hash, const Digest& fallback) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): every Digest is static
  return hash == Hash::kNone ? fallback : Digest::of(hash);
}

const Digest& digest_or_sha256(Hash hash) { return digest_or(hash, Digest::of(Hash::kSha256)); }

std::string widened(std::string_view number, size_t size) {
  return cat(std::string(size - number.size(), '\0'), number);
}

std::string for_audit(std::string_view input) {
  return input.size() <= kLongestDigest ? std::string(input) : sha256(input);
}

Result<> check_allows(const Key& key, Operation operation, std::string_view name) {
  if (operation != Operation::kSign && !key.public_key.is_rsa()) {
    return Error{Category::kFailedPrecondition, "OPERATION_NOT_ALLOWED",
                 cat("key ", quote(key.id), " is an EC key, which can only sign")};
  }
  if ((key.allowed & bit(operation)) != 0) return {};
  return Error{Category::kFailedPrecondition, "OPERATION_NOT_ALLOWED",
               cat("key ", quote(key.id), " does not allow ", name,
                   "; an admin can add it with `pudica key update ", key.id, " --allow`")};
}

Result<std::string> digest_of(const SignRequest& request) {
  const Digest& hash = digest_or_sha256(request.hash);
  const size_t size = request.input.size();
  if (request.kind == InputKind::kData) return hash(request.input);
  if (request.hash == Hash::kNone && (size == 0 || size > kLongestUnnamedDigest)) {
    return Error{Category::kInvalidArgument, "BAD_DIGEST",
                 cat("a digest has 1 to ", kLongestUnnamedDigest, " bytes, not ", size)};
  }
  if (request.hash != Hash::kNone && size != hash.size) {
    return Error{Category::kInvalidArgument, "BAD_DIGEST",
                 cat("a ", hash.name, " digest has ", hash.size, " bytes, not ", size)};
  }
  return std::string(request.input);
}

Result<Prepared> prepare_ecdsa(const PublicKey& key, const SignRequest& request) {
  if (request.padding != Padding::kDefault || request.kind == InputKind::kDigestInfo) {
    return bad_parameters("an EC key takes neither a padding nor a DigestInfo");
  }
  const std::string digest = PUDICA_TRY(digest_of(request));
  return Prepared{.input = widened(std::string_view(digest).substr(0, key.bytes()), key.bytes()),
                  .digest = for_audit(digest),
                  .scheme = "ecdsa",
                  .der = request.encoding != EcdsaEncoding::kRaw};
}

Result<Prepared> prepare_rsa(const PublicKey& key, const SignRequest& request) {
  if (request.encoding != EcdsaEncoding::kDefault) {
    return bad_parameters("an RSA key takes no ECDSA encoding");
  }
  if (request.kind == InputKind::kDigestInfo) {
    if (request.padding == Padding::kPss || request.hash != Hash::kNone) {
      return bad_parameters("a DigestInfo goes with PKCS#1 v1.5 padding and no hash");
    }
    std::string block = PUDICA_TRY(pad_pkcs1(request.input, key.bytes()));
    return Prepared{std::move(block), for_audit(request.input), "pkcs1"};
  }
  if (request.kind == InputKind::kDigest && request.hash == Hash::kNone) {
    return bad_parameters("an RSA key needs to know the digest's hash; name it");
  }
  const Digest& hash = digest_or_sha256(request.hash);
  std::string digest = PUDICA_TRY(digest_of(request));
  const bool pss = request.padding == Padding::kPss;
  std::string block = PUDICA_TRY(pss ? pad_pss(digest, hash, digest_or(request.mask_hash, hash),
                                               request.salt_size.value_or(hash.size), key.bits)
                                     : pad_pkcs1(cat(hash.info_prefix, digest), key.bytes()));
  return Prepared{std::move(block), std::move(digest), cat(pss ? "pss-" : "pkcs1-", hash.name)};
}

Result<Prepared> prepare_for(const Key& key, const SignRequest& request) {
  PUDICA_TRY(check_allows(key, Operation::kSign, "sign"));
  if (request.kind == InputKind::kNone) {
    return bad_parameters("there is nothing to sign; give data, a digest or a DigestInfo");
  }
  if (request.padding != Padding::kPss && (request.salt_size || request.mask_hash != Hash::kNone)) {
    return bad_parameters("a salt length and an MGF1 hash go with PSS padding only");
  }
  return key.public_key.is_rsa() ? prepare_rsa(key.public_key, request)
                                 : prepare_ecdsa(key.public_key, request);
}

Result<Prepared> prepare_for(const Key& key, const DecryptRequest& request) {
  PUDICA_TRY(check_allows(key, Operation::kDecrypt, "decrypt"));
  const std::string& modulus = key.public_key.modulus;
  const Digest& hash = digest_or_sha256(request.hash);
  if (request.ciphertext.size() != modulus.size()) {
    return Error{Category::kInvalidArgument, "BAD_INPUT",
                 cat("a ciphertext for this key has ", modulus.size(), " bytes, not ",
                     request.ciphertext.size())};
  }
  if (modulus.size() < 2 * hash.size + 2) {
    return bad_parameters(cat("this key is too small for OAEP with ", hash.name));
  }
  if (request.ciphertext >= modulus) return decryption_failed();
  return Prepared{.input = std::string(request.ciphertext),
                  .digest = sha256(request.ciphertext),
                  .scheme = cat("oaep-", hash.name),
                  .oaep_mask_hash = &digest_or(request.mask_hash, hash),
                  .oaep_label_digest = hash(request.label)};
}

Result<Prepared> prepare_for(const Key& key, const RawRequest& request) {
  PUDICA_TRY(check_allows(key, Operation::kRaw, "raw"));
  const std::string& modulus = key.public_key.modulus;
  if (request.input.size() > modulus.size() || widened(request.input, modulus.size()) >= modulus) {
    return Error{Category::kInvalidArgument, "BAD_INPUT",
                 cat("the input must be below the modulus, in at most ", modulus.size(), " bytes")};
  }
  return Prepared{widened(request.input, modulus.size()), sha256(request.input), "raw"};
}

Result<Prepared> prepare_for(const Key& /*key*/, const Error& unreadable) { return unreadable; }

}  // namespace

Result<Prepared> prepare(const Key& key, const Request& request) {
  PUDICA_TRY(check_not_deleted(key));
  if (key.disabled) {
    return Error{Category::kFailedPrecondition, "KEY_DISABLED",
                 cat("key ", quote(key.id), " is disabled; `pudica key enable ", key.id,
                     "` returns it to use")};
  }
  return std::visit([&key](const auto& kind) { return prepare_for(key, kind); }, request);
}

Result<std::string> Prepared::finish(std::string output) const {
  if (der) return ecdsa_to_der(output);
  if (oaep_mask_hash == nullptr) return output;
  const size_t start = unmask_oaep(output, oaep_label_digest, *oaep_mask_hash);
  Result<std::string> message =
      start != 0 ? Result<std::string>(output.substr(start)) : decryption_failed();
  explicit_bzero(output.data(), output.size());
  return message;
}

}  // namespace pudica::keys
