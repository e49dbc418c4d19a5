#include "keys/operation.h"

#include <algorithm>

#include "keys/checks.h"
#include "keys/schemes/digest_info.h"
#include "keys/schemes/ecdsa.h"
#include "keys/schemes/eddsa.h"
#include "keys/schemes/rsa.h"
#include "shared/base/text.h"
#include "signer/errors.h"

namespace pudica::keys {
namespace {

Result<> check_allows(const Key& key, Operation operation, std::string_view name) {
  const Algorithm& algorithm = key.public_key.type->algorithm;
  if (operation != Operation::kSign && !algorithm.decrypts) {
    return Error{
        Category::kFailedPrecondition, "OPERATION_NOT_ALLOWED",
        cat("key ", quote(key.id), " is an ", algorithm.name, " key, which can only sign")};
  }
  if ((key.allowed & bit(operation)) != 0) return {};
  return Error{Category::kFailedPrecondition, "OPERATION_NOT_ALLOWED",
               cat("key ", quote(key.id), " does not allow ", name,
                   "; an admin can add it with `pudica key update ", key.id, " --allow`")};
}

Result<Prepared> prepare_for(const Key& key, const SignRequest& request) {
  PUDICA_TRY(check_allows(key, Operation::kSign, "sign"));
  if (request.kind == InputKind::kNone) {
    return bad_parameters("there is nothing to sign; give data, a digest or a DigestInfo");
  }
  if (request.padding != Padding::kPss && (request.salt_size || request.mask_hash != Hash::kNone)) {
    return bad_parameters("a salt length and an MGF1 hash go with PSS padding only");
  }
  const Scheme scheme = key.public_key.type->algorithm.scheme;
  if (scheme != Scheme::kEddsa && (request.prehash || !request.context.empty())) {
    return bad_parameters("Ed25519ph and a context go with an Ed25519 key only");
  }
  switch (scheme) {
    case Scheme::kRsa:
      return prepare_rsa(key.public_key, request);
    case Scheme::kEcdsa:
      return prepare_ecdsa(key.public_key, request);
    case Scheme::kEddsa:
      return prepare_eddsa(key.public_key, request);
  }
  return engine_error(PUDICA_BAD_KEY);
}

Result<Prepared> prepare_for(const Key& key, const DecryptRequest& request) {
  PUDICA_TRY(check_allows(key, Operation::kDecrypt, "decrypt"));
  return prepare_oaep(key.public_key, request);
}

Result<Prepared> prepare_for(const Key& key, const RawRequest& request) {
  PUDICA_TRY(check_allows(key, Operation::kRaw, "raw"));
  return prepare_raw(key.public_key, request);
}

Result<Prepared> prepare_for(const Key& /*key*/, const Error& unreadable) { return unreadable; }

}  // namespace

Result<Prepared> prepare(const Key& key, const Request& request, bool strict_digest_info) {
  PUDICA_TRY(check_not_deleted(key));
  if (key.disabled || key.state == State::kDisabled) {
    return Error{Category::kFailedPrecondition, "KEY_DISABLED",
                 cat("key ", quote(key.id), " is disabled; `pudica key enable ", key.id,
                     "` returns it to use")};
  }
  Prepared prepared =
      PUDICA_TRY(std::visit([&key](const auto& kind) { return prepare_for(key, kind); }, request));
  const auto* sign = std::get_if<SignRequest>(&request);
  // Whoever may use a key that allows raw RSA can sign anything as it is.
  if (strict_digest_info && sign != nullptr && sign->kind == InputKind::kDigestInfo &&
      (key.allowed & bit(Operation::kRaw)) == 0) {
    PUDICA_TRY(check_digest_info(key.public_key, sign->input));
  }
  return prepared;
}

// Only for data is the audit log's digest the one that is signed. Of a long input it is the hash,
// although the input itself is signed.
bool signs_digest(const Request& request, const Prepared& prepared, std::string_view digest) {
  const auto* sign = std::get_if<SignRequest>(&request);
  if (sign == nullptr) return false;
  if (sign->kind == InputKind::kData) return prepared.digest.view() == digest;
  if (sign->kind == InputKind::kDigest) return sign->input == digest;
  return std::ranges::any_of(kHashes, [&](Hash hash) {
    const Digest& named = Digest::of(hash);
    return named.size == digest.size() && sign->input == cat(named.info_prefix, digest);
  });
}

}  // namespace pudica::keys
