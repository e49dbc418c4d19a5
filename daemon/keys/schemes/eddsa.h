// EdDSA's input and its two encodings of a signature.
#pragma once

#include "keys/schemes/request.h"

namespace pudica::keys {

Result<Prepared> prepare_eddsa(const PublicKey& key, const SignRequest& request);

}  // namespace pudica::keys
