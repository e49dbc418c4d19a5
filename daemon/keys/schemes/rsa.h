// What RSA keys do: PKCS#1 v1.5 and PSS signatures, OAEP decryption and the raw operation.
#pragma once

#include "keys/schemes/request.h"

namespace pudica::keys {

Result<Prepared> prepare_rsa(const PublicKey& key, const SignRequest& request);
Result<Prepared> prepare_oaep(const PublicKey& key, const DecryptRequest& request);
Result<Prepared> prepare_raw(const PublicKey& key, const RawRequest& request);

}  // namespace pudica::keys
