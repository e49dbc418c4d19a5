#include "keys/schemes/eddsa.h"

#include "shared/base/text.h"
#include "shared/key_types/eddsa.h"

namespace pudica::keys {

Result<Prepared> prepare_eddsa(const PublicKey& /*key*/, const SignRequest& request) {
  if (request.padding != Padding::kDefault || request.encoding != EcdsaEncoding::kDefault ||
      request.kind == InputKind::kDigestInfo) {
    return bad_parameters("an Ed25519 key takes no padding, ECDSA encoding or DigestInfo");
  }
  if (request.context.size() > kLongestEddsaContext) {
    return bad_parameters(cat("a context has at most ", kLongestEddsaContext, " bytes, not ",
                              request.context.size()));
  }
  const bool hashes = request.kind == InputKind::kDigest || request.hash != Hash::kNone;
  if (!request.prehash && hashes) {
    return bad_parameters(
        "an Ed25519 key signs the message itself, with no hash; send it as data, which an older "
        "client may not do, or ask for Ed25519ph");
  }
  if (!request.prehash) {
    return Prepared{.input = eddsa_input(request.input, false, request.context),
                    .digest = AuditDigest(sha256(request.input)),
                    .scheme = request.context.empty() ? "ed25519" : "ed25519ctx"};
  }

  if (request.hash != Hash::kNone && request.hash != Hash::kSha512) {
    return bad_parameters("Ed25519ph hashes with SHA-512 only");
  }
  SignRequest with_hash = request;
  with_hash.hash = Hash::kSha512;
  std::string room;
  const std::string_view digest = PUDICA_TRY(digest_of(with_hash, room));
  return Prepared{.input = eddsa_input(digest, true, request.context),
                  .digest = AuditDigest(digest),
                  .scheme = "ed25519ph"};
}

}  // namespace pudica::keys
