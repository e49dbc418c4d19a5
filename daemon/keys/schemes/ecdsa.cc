#include "keys/schemes/ecdsa.h"

#include "shared/key_types/der.h"
#include "shared/key_types/ecdsa.h"

namespace pudica::keys {

Result<Prepared> prepare_ecdsa(const PublicKey& key, const SignRequest& request) {
  if (request.padding != Padding::kDefault || request.kind == InputKind::kDigestInfo) {
    return bad_parameters("an EC key takes neither a padding nor a DigestInfo");
  }
  std::string room;
  const std::string_view digest = PUDICA_TRY(digest_of(request, room));
  Prepared prepared{ecdsa_input(key, digest), AuditDigest(digest), "ecdsa"};
  if (request.encoding != EcdsaEncoding::kRaw) prepared.decode = der::ecdsa_signature;
  return prepared;
}

}  // namespace pudica::keys
