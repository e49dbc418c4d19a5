// Ed25519's three schemes: pure, with a context, and prehashed.
#pragma once

#include "keys/schemes/request.h"

namespace pudica::keys {

Result<Prepared> prepare_eddsa(const PublicKey& key, const SignRequest& request);

}  // namespace pudica::keys
